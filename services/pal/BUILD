waypost_package("waypost_pal", test_dependencies=["services/cli"])
waypost_program("server", "waypost_pal")

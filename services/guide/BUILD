waypost_package("waypost_guide", test_dependencies=["services/cli"])
waypost_program("server", "waypost_guide")

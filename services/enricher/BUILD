waypost_package("waypost_enricher", test_dependencies=["services/cli"])
waypost_program("server", "waypost_enricher")

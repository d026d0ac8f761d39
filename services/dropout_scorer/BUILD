waypost_package("waypost_dropout_scorer", test_dependencies=["services/cli"])
waypost_program("server", "waypost_dropout_scorer")

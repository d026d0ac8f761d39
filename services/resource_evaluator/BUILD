waypost_package("waypost_resource_evaluator", test_dependencies=["services/cli"])
waypost_program("server", "waypost_resource_evaluator")

waypost_package("waypost_resource_evaluator")
waypost_program("server", "waypost_resource_evaluator")

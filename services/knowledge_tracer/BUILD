waypost_package("waypost_knowledge_tracer", test_dependencies=["services/cli"])
waypost_program("server", "waypost_knowledge_tracer")

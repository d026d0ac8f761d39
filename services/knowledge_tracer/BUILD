waypost_package("waypost_knowledge_tracer")
waypost_program("server", "waypost_knowledge_tracer")

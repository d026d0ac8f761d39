waypost_package("waypost_embedding")
waypost_program("server", "waypost_embedding")

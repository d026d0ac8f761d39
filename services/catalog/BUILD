waypost_package("waypost_catalog")
waypost_program("server", "waypost_catalog")

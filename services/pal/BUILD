waypost_package("waypost_pal")
waypost_program("server", "waypost_pal")

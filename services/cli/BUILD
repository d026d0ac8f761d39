waypost_package("waypost_cli")
waypost_program("waypost", "waypost_cli")

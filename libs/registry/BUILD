waypost_package("waypost_registry")

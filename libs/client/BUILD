waypost_package("waypost")

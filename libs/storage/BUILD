waypost_package("waypost_storage")

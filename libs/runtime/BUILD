waypost_package("waypost_runtime")

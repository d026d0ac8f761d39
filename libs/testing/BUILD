waypost_package("waypost_testing")

waypost_package("waypost_school")

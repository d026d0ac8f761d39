waypost_package("waypost_tables")

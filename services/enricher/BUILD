waypost_package("waypost_enricher")
waypost_program("server", "waypost_enricher")

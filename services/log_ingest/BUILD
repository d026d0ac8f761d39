waypost_package("waypost_log_ingest")
waypost_program("server", "waypost_log_ingest")

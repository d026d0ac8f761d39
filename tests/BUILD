waypost_tests(
    "",
    dependencies=["services/catalog", "services/cli", "services/embedding", "services/log_ingest", "services/pal"],
)

from waypost_log_ingest.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("log_ingest", build)

from waypost_enricher.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("enricher", build)

from waypost_catalog.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("catalog", build)

from waypost_pal.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("pal", build)

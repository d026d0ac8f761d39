from waypost_guide.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("guide", build)

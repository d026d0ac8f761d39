from waypost_embedding.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("embedding", build)

from waypost_dropout_scorer.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("dropout_scorer", build)

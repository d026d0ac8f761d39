from waypost_bloom_classifier.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("bloom_classifier", build)

from waypost_concept_extractor.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("concept_extractor", build)

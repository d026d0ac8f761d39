from waypost_resource_evaluator.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("resource_evaluator", build)

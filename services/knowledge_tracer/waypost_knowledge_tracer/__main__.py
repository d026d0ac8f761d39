from waypost_knowledge_tracer.service import build
from waypost_runtime.server import main

if __name__ == "__main__":
    main("knowledge_tracer", build)

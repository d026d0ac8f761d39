from waypost_runtime.methods import Service


def build(node):  # TODO
    return Service(None, lambda servicer, server: None)

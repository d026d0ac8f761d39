"""What starting a server for a test takes."""

import os
import socket
import sys
import time
from collections.abc import Callable
from functools import cache


class MissingProgramError(Exception):
    """Names what to install."""


def python_environment(**variables: str) -> dict[str, str]:
    """For a child Python that must see the same packages as the test, also in Pants' sandbox."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | variables


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def wait_until(condition: Callable[[], object], what: str, seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


@cache
def docker_answers() -> bool:
    """WAYPOST_TEST_SERVERS=local chooses local processes without asking."""
    if os.environ.get("WAYPOST_TEST_SERVERS") == "local":
        return False
    import docker

    try:
        return bool(docker.from_env(timeout=5).ping())
    except docker.errors.DockerException:
        return False

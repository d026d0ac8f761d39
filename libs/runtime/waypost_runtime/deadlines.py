"""A call's deadline also binds the calls that it makes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import grpc

from waypost_runtime.errors import ServiceError

# gRPC reports a call without a deadline as one that ends in the distant future.
_NO_DEADLINE_SECONDS = 10**8
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def deadline_in(seconds: float | None) -> Iterator[None]:
    if seconds is None or seconds > _NO_DEADLINE_SECONDS:
        yield
        return
    check_time_left(seconds)
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_left(timeout: float | None) -> float | None:
    """The shorter of a timeout and what remains of the current call."""
    shorter = min(math.inf if timeout is None else timeout, _deadline.get() - time.monotonic())
    return None if shorter == math.inf else shorter


def check_time_left(seconds: float | None) -> None:
    if seconds is not None and seconds <= 0:
        raise ServiceError("Deadline Exceeded", grpc.StatusCode.DEADLINE_EXCEEDED)

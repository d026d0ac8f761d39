"""A service's RPCs, with the status codes, logs and metrics that hold in process and over the network alike."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from prometheus_client import Counter, Histogram

from waypost_runtime.deadlines import deadline_in
from waypost_runtime.errors import ServiceError, invalid_argument

_log = logging.getLogger(__name__)
_CALLS = Counter("waypost_rpc_calls", "Calls that ended, by status", ["method", "code"])
_SECONDS = Histogram(
    "waypost_rpc_seconds",
    "Time to answer a call",
    ["method"],
    buckets=(0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30),
)


@dataclass(frozen=True)
class Service:
    """What each service's `build(node)` returns."""

    servicer: object
    add_to_server: Callable[[Any, Any], None]
    """The generated add_<Name>Servicer_to_server."""
    jobs: Sequence[Callable[[threading.Event], None]] = ()
    """Background work. A server runs each in a thread; it must return once the event is set."""
    warm_up: Callable[[], object] = lambda: None
    """Loads what the first call would wait for. A server runs it before it reports itself healthy."""
    close: Callable[[], None] = lambda: None


class Method:
    """One RPC. It takes and gives bytes, or iterators of bytes where it streams."""

    def __init__(self, path: str, handler: Any) -> None:
        self._path = path
        self._handler = handler
        self._run = handler.unary_unary or handler.unary_stream or handler.stream_unary or handler.stream_stream
        self._succeeded = _CALLS.labels(path, "OK")
        self._seconds = _SECONDS.labels(path)
        self.request_streaming: bool = handler.request_streaming
        self.response_streaming: bool = handler.response_streaming

    def answer(self, request: Any, context: Any) -> bytes:
        with self._observed(context), deadline_in(context.time_remaining()):
            response: bytes = self._handler.response_serializer(self._run(self._parsed(request), context))
            return response

    def stream(self, request: Any, context: Any) -> Iterator[bytes]:
        with self._observed(context):
            responses = iter(self._run(self._parsed(request), context))
            while True:
                # Set for each step, or an in-process reader would inherit the deadline between steps.
                with deadline_in(context.time_remaining()):
                    response = next(responses, None)
                if response is None:
                    return
                yield self._handler.response_serializer(response)

    def _parsed(self, request: Any) -> Any:
        return map(self._parse, request) if self.request_streaming else self._parse(request)

    def _parse(self, message: bytes) -> Any:
        try:
            return self._handler.request_deserializer(message)
        except DecodeError:
            raise invalid_argument("the request is not a valid message of this method") from None

    @contextmanager
    def _observed(self, context: Any) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        except Exception as error:
            code, details = self._status_of(error)
            _CALLS.labels(self._path, code.name).inc()
            context.abort(code, details)
        else:
            self._succeeded.inc()
        finally:
            self._seconds.observe(time.perf_counter() - started)

    def _status_of(self, error: Exception) -> tuple[grpc.StatusCode, str]:
        if isinstance(error, ServiceError | grpc.Call):
            # The details may quote the request, so they stay out of the log.
            _log.info("call failed", extra={"method": self._path, "code": error.code().name})
            return error.code(), (error.details() or "")[:2000]
        if isinstance(error, grpc.RpcError):
            return grpc.StatusCode.CANCELLED, "the caller went away"
        _log.error("call crashed", exc_info=error, extra={"method": self._path})
        return grpc.StatusCode.INTERNAL, "internal error; the log has the details"


def methods_of(service: Service) -> dict[str, Method]:
    """By path, such as /waypost.catalog.v1.CatalogService/GetVideo."""
    methods: dict[str, Method] = {}

    class Collector:
        def add_generic_rpc_handlers(self, handlers: object) -> None:
            """Generated code offers the same handlers in both forms."""

        def add_registered_method_handlers(self, service_name: str, handlers: dict[str, Any]) -> None:
            for name, handler in handlers.items():
                path = f"/{service_name}/{name}"
                methods[path] = Method(path, handler)

    service.add_to_server(service.servicer, Collector())
    return methods

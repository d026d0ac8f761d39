"""One channel for every generated stub. It takes each call to a service in this process or to another server."""

import time
from collections.abc import Callable
from functools import partialmethod
from typing import Any, NoReturn

import grpc

from waypost_runtime.deadlines import check_time_left, time_left
from waypost_runtime.errors import ServiceError, check_limit
from waypost_runtime.methods import Method
from waypost_runtime.settings import RuntimeSettings


class _InProcessContext:
    """The part of grpc.ServicerContext that servicers use."""

    def __init__(self, timeout: float | None) -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def time_remaining(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def abort(self, code: grpc.StatusCode, details: str) -> NoReturn:
        raise ServiceError(details, code)


class RoutingChannel:
    """Messages are serialized in process too, so limits hold and no object is shared between services."""

    def __init__(self, route: Callable[[str], Method | grpc.Channel], settings: RuntimeSettings) -> None:
        self._route = route
        self._settings = settings

    def _callable(
        self,
        arity: str,
        path: str,
        request_serializer: Callable[[Any], bytes],
        response_deserializer: Callable[[bytes], Any],
        _registered_method: bool = False,
    ) -> Callable[..., Any]:
        default_timeout = self._settings.call_timeout_seconds if arity == "unary_unary" else None

        def send(request: Any) -> bytes:
            return self._within_limit(request_serializer(request))

        def receive(response: bytes) -> Any:
            return response_deserializer(self._within_limit(response))

        def call(request: Any, timeout: float | None = default_timeout) -> Any:
            target = self._route(path)
            timeout = time_left(timeout)
            if not isinstance(target, Method):
                return getattr(target, arity)(path, request_serializer, response_deserializer)(request, timeout=timeout)
            context = _InProcessContext(timeout)
            sent = map(send, request) if target.request_streaming else send(request)
            if target.response_streaming:
                return map(receive, target.stream(sent, context))
            response = target.answer(sent, context)
            check_time_left(context.time_remaining())
            return receive(response)

        return call

    unary_unary = partialmethod(_callable, "unary_unary")
    unary_stream = partialmethod(_callable, "unary_stream")
    stream_unary = partialmethod(_callable, "stream_unary")
    stream_stream = partialmethod(_callable, "stream_stream")

    def _within_limit(self, message: bytes) -> bytes:
        check_limit(len(message), self._settings.max_message_bytes, "bytes in one message")
        return message

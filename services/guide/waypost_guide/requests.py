"""What every route shares: a bounded body, a worker thread, and gRPC's statuses as HTTP's."""

import base64
from collections.abc import Awaitable, Callable

import grpc
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from waypost_runtime.errors import ServiceError

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 413,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def status_of(error: grpc.RpcError) -> int:
    return _STATUSES.get(error.code().name, 500)


def json_error(error: grpc.RpcError) -> Response:
    headers = {"WWW-Authenticate": 'Basic realm="Waypost"'} if status_of(error) == 401 else None
    return JSONResponse({"code": error.code().name, "message": error.details()}, status_of(error), headers)


def endpoint(
    admit: Callable[[Request], object],
    answer: Callable[[Request, bytes], Response],
    most_bytes: int,
    failed: Callable[[grpc.RpcError], Response] = json_error,
) -> Callable[[Request], Awaitable[Response]]:
    """`admit` refuses a caller before any of the body is read. What it returns is kept as `request.state.admitted`."""

    async def handle(request: Request) -> Response:
        try:
            request.state.admitted = admit(request)
            body = bytearray()
            async for part in request.stream():
                body += part
                if len(body) > most_bytes:
                    raise ServiceError(f"the body is over {most_bytes:,} bytes", grpc.StatusCode.RESOURCE_EXHAUSTED)
            return await run_in_threadpool(answer, request, bytes(body))
        except grpc.RpcError as error:
            return failed(error)

    return handle


def key_in(request: Request) -> str:
    """A bearer token, or the password of Basic authentication, which is all that xAPI's senders offer."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value.strip()
    try:
        return base64.b64decode(value).decode().partition(":")[2]
    except ValueError:
        return ""

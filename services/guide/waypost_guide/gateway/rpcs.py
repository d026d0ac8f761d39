"""POST /v1/<service>/<Method>, with protobuf's JSON form of its messages."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import grpc
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from waypost_guide.access import Keys, Scope
from waypost_guide.gateway.contracts import methods_by_path, openapi
from waypost_guide.requests import endpoint, json_error, key_in
from waypost_runtime.errors import invalid_argument
from waypost_runtime.node import Node

_FOR_SENDERS = "RecordEvents"


def routes(node: Node, keys: Keys) -> Iterator[Route]:
    def admit(scope: Scope, request: Request) -> None:
        keys.check(key_in(request), scope)

    description = openapi()
    yield Route("/openapi.json", lambda _: JSONResponse(description))
    for path, method in methods_by_path().items():
        admitted = partial(admit, "ingest" if method.name == _FOR_SENDERS else "admin")
        answer = partial(_answer, node.channel, method)
        yield Route(path, endpoint(admitted, answer, node.settings.max_message_bytes), methods=["POST"])


def parsed(body: bytes, kind: Any, many: bool = False) -> Any:
    try:
        value = json.loads(body or b"{}")
        if not isinstance(value, list if many else dict):
            raise invalid_argument(f"the body must be a JSON {'array' if many else 'object'}")
        messages = [json_format.ParseDict(each, kind()) for each in (value if isinstance(value, list) else [value])]
        return messages if many else messages[0]
    except (ValueError, TypeError, RecursionError, json_format.ParseError) as error:
        raise invalid_argument(f"the body is not a valid {kind.DESCRIPTOR.name}: {str(error)[:300]}") from None


def as_json(message: Any) -> str:
    return json_format.MessageToJson(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True, indent=None
    )


def _answer(channel: grpc.Channel, method: MethodDescriptor, request: Request, body: bytes) -> Response:
    asked, answered = (message_factory.GetMessageClass(each) for each in (method.input_type, method.output_type))
    arity = "_".join("stream" if streams else "unary" for streams in (method.client_streaming, method.server_streaming))
    path = f"/{method.containing_service.full_name}/{method.name}"
    call = getattr(channel, arity)(path, asked.SerializeToString, answered.FromString)
    message = parsed(body, asked, method.client_streaming)
    result = call(iter(message) if method.client_streaming else message)
    if not method.server_streaming:
        return Response(as_json(result), media_type="application/json")
    first = list(islice(result, 1))  # A refusal comes before it, while the status can still tell.
    return StreamingResponse(_lines(chain(first, result)), media_type="application/x-ndjson")


def _lines(messages: Iterator[Any]) -> Iterator[bytes]:
    try:
        for message in messages:
            yield f"{as_json(message)}\n".encode()
    except grpc.RpcError as error:
        yield b'{"error": %b}\n' % bytes(json_error(error).body)

"""Endpoints that existing xAPI and Caliper senders can use unchanged.

An event that is not valid goes to the dead letters and does not fail its request, which a sender would repeat for ever.
"""

import email
import json
import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

import grpc
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from waypost.log_ingest.v1.log_ingest_pb2 import RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_guide.access import Keys
from waypost_guide.requests import endpoint, key_in
from waypost_runtime.errors import invalid_argument
from waypost_runtime.node import Node

_XAPI_VERSION = "1.0.3"
_XAPI = {"X-Experience-API-Version": _XAPI_VERSION}
# Any page may send, since the key comes in a header and never from a cookie.
_BROWSERS = Middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["POST", "PUT"], allow_headers=["*"])


def routes(node: Node, keys: Keys) -> Iterator[Route]:
    def admit(request: Request) -> None:
        keys.check(key_in(request), "ingest")

    statements, envelope = (
        endpoint(admit, partial(answer, node.channel), node.settings.max_message_bytes) for answer in (_xapi, _caliper)
    )
    for site in ("", "/sites/{source}"):
        yield Route(f"{site}/xapi/about", lambda _: JSONResponse({"version": [_XAPI_VERSION]}, headers=_XAPI))
        yield Route(f"{site}/xapi/statements", statements, methods=["POST", "PUT", "OPTIONS"], middleware=[_BROWSERS])
        yield Route(f"{site}/caliper", envelope, methods=["POST", "OPTIONS"], middleware=[_BROWSERS])


def _xapi(channel: grpc.Channel, request: Request, body: bytes) -> Response:
    if (kind := request.headers.get("Content-Type", "")).startswith("multipart/"):  # Attachments follow the statements.
        parts = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).walk()
        body = next((bytes(part.get_payload(decode=True)) for part in parts if not part.is_multipart()), b"")
    statements = _objects(_json(body))
    for statement in statements:
        # The same statement gets the same id, so that a retry stores nothing new.
        derived = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(statement)) if "timestamp" in statement else uuid.uuid4()
        statement.setdefault("id", request.query_params.get("statementId") or str(derived))
    _record(channel, request, statements)
    if request.method == "PUT":
        return Response(status_code=204, headers=_XAPI)
    ids = json.dumps([str(statement["id"]) for statement in statements])  # In ASCII, whatever a bad id holds.
    return Response(ids, media_type="application/json", headers=_XAPI)


def _caliper(channel: grpc.Channel, request: Request, body: bytes) -> Response:
    _record(channel, request, _objects(_json(body)))
    return Response(status_code=200)


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise invalid_argument("the body is not JSON") from None


def _objects(value: Any) -> list[dict[str, Any]]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in values):
        raise invalid_argument("the body must be a JSON object, or an array of them")
    return values


def _record(channel: grpc.Channel, request: Request, documents: list[dict[str, Any]]) -> None:
    events = RecordEventsRequest(documents=map(json.dumps, documents), source=request.path_params.get("source", ""))
    LogIngestServiceStub(channel).RecordEvents(events)

"""What the operator's page shows."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc

from waypost.log_ingest.v1.log_ingest_pb2 import GetStatusRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_registry.registry import Registry

_SAMPLE_SECONDS = 0.5


def panels(channel: grpc.Channel, registry: Registry) -> dict[str, Callable[[], Any]]:
    return {"ingest": partial(_ingest, channel), "models": partial(_models, registry)}


def _ingest(channel: grpc.Channel) -> dict[str, Any]:
    log = LogIngestServiceStub(channel)
    before, started = log.GetStatus(GetStatusRequest()), time.monotonic()
    time.sleep(_SAMPLE_SECONDS)
    status = log.GetStatus(GetStatusRequest())
    return {"status": status, "rate": max(status.recorded - before.recorded, 0) / (time.monotonic() - started)}


def _models(registry: Registry) -> list[tuple[Any, bool]]:
    return [(each, each.version == registry.live_version(each.family)) for each in registry.manifests()]

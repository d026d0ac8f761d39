import logging
import threading
from collections.abc import Iterator
from dataclasses import asdict

import grpc
from prometheus_client import Gauge

from waypost.enricher.v1 import enricher_pb2 as pb
from waypost.enricher.v1.enricher_pb2_grpc import EnricherServiceServicer, add_EnricherServiceServicer_to_server
from waypost_enricher.enrichment import Enricher
from waypost_enricher.settings import EnricherSettings
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

_SECONDS_AFTER_FAILURE = 30
_WAITING = Gauge("waypost_enricher_waiting", "Videos and questions whose annotations lag")
_log = logging.getLogger(__name__)


class EnricherServicer(EnricherServiceServicer):
    def __init__(self, enricher: Enricher) -> None:
        self._enricher = enricher

    def CatchUp(self, request: pb.CatchUpRequest, context: grpc.ServicerContext) -> Iterator[pb.CatchUpResponse]:
        for progress in self._enricher.catch_up():
            yield pb.CatchUpResponse(progress=pb.Progress(**asdict(progress)))

    def GetProgress(self, request: pb.GetProgressRequest, context: grpc.ServicerContext) -> pb.GetProgressResponse:
        return pb.GetProgressResponse(progress=pb.Progress(**asdict(self._enricher.progress())))


def build(node: Node) -> Service:
    enricher, settings = Enricher(node.channel), EnricherSettings()

    def keep_up(stopping: threading.Event) -> None:
        while not stopping.wait(settings.poll_seconds):
            try:
                for progress in enricher.catch_up():
                    _WAITING.set(progress.videos_waiting + progress.questions_waiting)
                    if stopping.is_set():
                        return
            except grpc.RpcError as error:
                _log.warning("enrichment will be tried again", extra={"cause": error.details()})
                stopping.wait(_SECONDS_AFTER_FAILURE)

    return Service(EnricherServicer(enricher), add_EnricherServiceServicer_to_server, jobs=[keep_up])

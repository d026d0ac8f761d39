"""A typed client for LMS back ends."""

from collections.abc import Collection
from typing import Self

import grpc

from waypost.bloom_classifier.v1.bloom_classifier_pb2_grpc import BloomClassifierServiceStub
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import ConceptExtractorServiceStub
from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import DropoutScorerServiceStub
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost.enricher.v1.enricher_pb2_grpc import EnricherServiceStub
from waypost.guide.v1.guide_pb2_grpc import GuideServiceStub
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import EventResult, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.pal.v1.pal_pb2 import Filter, RecommendRequest, RecommendResponse, VideoIds
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost.resource_evaluator.v1.resource_evaluator_pb2_grpc import ResourceEvaluatorServiceStub


class Client:
    """Shortcuts for the common calls, and each service's stub for the rest. Failures are `grpc.RpcError`.

    One client may be shared between threads. `timeout` is the shortcuts' deadline in seconds.
    """

    def __init__(self, address: str = "127.0.0.1:50051", timeout: float = 10) -> None:
        self._channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", 64 * 2**20)])
        self._timeout = timeout
        self.bloom_classifier = BloomClassifierServiceStub(self._channel)
        self.catalog = CatalogServiceStub(self._channel)
        self.concept_extractor = ConceptExtractorServiceStub(self._channel)
        self.dropout_scorer = DropoutScorerServiceStub(self._channel)
        self.embedding = EmbeddingServiceStub(self._channel)
        self.enricher = EnricherServiceStub(self._channel)
        self.guide = GuideServiceStub(self._channel)
        self.knowledge_tracer = KnowledgeTracerServiceStub(self._channel)
        self.log_ingest = LogIngestServiceStub(self._channel)
        self.pal = PalServiceStub(self._channel)
        self.resource_evaluator = ResourceEvaluatorServiceStub(self._channel)

    def recommend(
        self,
        learner_id: str,
        top: int = 10,
        *,
        course_id: str = "",
        allow: Collection[str] | None = None,
        exclude: Collection[str] = (),
        model_version: str = "",
    ) -> RecommendResponse:
        """The learner's next videos, best first."""
        videos = Filter(
            course_id=course_id,
            allow=None if allow is None else VideoIds(video_ids=allow),
            exclude=VideoIds(video_ids=exclude) if exclude else None,
        )
        request = RecommendRequest(learner_id=learner_id, top=top, filter=videos, model_version=model_version)
        return self.pal.Recommend(request, timeout=self._timeout)

    def record(self, *events: Event, source: str = "") -> list[EventResult]:
        """Stores events, and says what became of each. A bad one is rejected without failing the call."""
        request = RecordEventsRequest(events=events, source=source)
        return list(self.log_ingest.RecordEvents(request, timeout=self._timeout).results)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

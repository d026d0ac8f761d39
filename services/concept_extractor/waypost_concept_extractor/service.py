from collections.abc import Sequence

import grpc

from waypost.catalog.v1.catalog_pb2 import ConceptLink
from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import (
    ConceptExtractorServiceServicer,
    add_ConceptExtractorServiceServicer_to_server,
)
from waypost_concept_extractor import linking
from waypost_concept_extractor.messages import concept_message, document_from
from waypost_concept_extractor.models import MINING_PREFIX, Mining, Trained, load
from waypost_concept_extractor.settings import FAMILY, FORMAT_VERSION, MINING
from waypost_concept_extractor.syllabus import Part, Syllabus
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry
from waypost_runtime.deadlines import check_time_left
from waypost_runtime.errors import check_limit, invalid_argument
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

MAX_TEXTS = 1024
MAX_CHARACTERS = 4_000_000
DEFAULT_LINKS, MAX_LINKS = 5, 100


class ConceptExtractorServicer(ConceptExtractorServiceServicer):
    def __init__(self, channel: grpc.Channel, models: LoadedModels[Trained | str]) -> None:
        self._channel = channel
        self._models = models
        self._syllabus = Syllabus(channel)

    def Extract(self, request: pb.ExtractRequest, context: grpc.ServicerContext) -> pb.ExtractResponse:
        check_limit(len(request.documents), MAX_TEXTS, "documents")
        characters = sum(len(each.text) + sum(map(len, each.subtitles.texts)) for each in request.documents)
        check_limit(characters, MAX_CHARACTERS, "characters")
        documents = [document_from(message) for message in request.documents]
        response = pb.ExtractResponse(extractions=[pb.Extraction()] * len(documents))

        def read(model: Mining | Trained, rows: Sequence[int], fallback: "pb.Fallback.ValueType") -> None:
            found = model.extract(
                [documents[row] for row in rows],
                request.with_vectors,
                lambda: check_time_left(context.time_remaining()),
            )
            for row, concepts in zip(rows, found, strict=True):
                extraction = response.extractions[row]
                extraction.model_version, extraction.fallback = model.version, fallback
                extraction.concepts.extend(concept_message(concept, documents[row]) for concept in concepts)

        model, fallback = self._model(request.model_version)
        response.model_version = model.version
        known = [isinstance(model, Mining) or model.reads(document) for document in documents]
        read(model, [row for row, own in enumerate(known) if own], fallback)
        if not all(known):
            read(Mining(self._channel), [row for row, own in enumerate(known) if not own], pb.FALLBACK_LANGUAGE)
        if request.catalog_names:
            self._rename(response)
        return response

    def Link(self, request: pb.LinkRequest, context: grpc.ServicerContext) -> pb.LinkResponse:
        check_limit(len(request.targets), MAX_TEXTS, "texts")
        check_limit(sum(len(target.text) for target in request.targets), MAX_CHARACTERS, "characters")
        if request.top > MAX_LINKS:
            raise invalid_argument(f"top may be at most {MAX_LINKS}")
        targets = [
            linking.Target(each.text, each.video_id, [Part(at.course_id, at.chapter, at.unit) for at in each.places])
            for each in request.targets
        ]
        self._syllabus.refresh()
        top = request.top or DEFAULT_LINKS
        linked, version = linking.link(self._channel, self._syllabus, targets, top, request.model_version)
        response = pb.LinkResponse(model_version=version)
        for scope, nearest in linked:
            links = [ConceptLink(concept=name, confidence=cosine) for name, cosine in nearest]
            response.targets.add(links=links, scope=pb.Scope.Value(f"SCOPE_{scope.name}"))
        return response

    def _model(self, name: str) -> tuple[Mining | Trained, "pb.Fallback.ValueType"]:
        if name == MINING or name.startswith(MINING_PREFIX):
            return Mining(self._channel, name.partition("+")[2]), pb.FALLBACK_UNSPECIFIED
        model = self._models.get(name)
        fallback = pb.FALLBACK_UNSPECIFIED if model else pb.FALLBACK_UNTRAINED
        return model if isinstance(model, Trained) else Mining(self._channel), fallback

    def _rename(self, response: pb.ExtractResponse) -> None:
        self._syllabus.refresh()
        pending: dict[str, str] = {}
        for concept in (concept for extraction in response.extractions for concept in extraction.concepts):
            spellings = [concept.name, *concept.variants]
            concept.name = self._syllabus.spelling(concept.name, pending)
            concept.variants[:] = [spelling for spelling in spellings if spelling != concept.name]


def build(node: Node) -> Service:
    models = LoadedModels(Registry(node.home), FAMILY, FORMAT_VERSION, load)
    return Service(
        ConceptExtractorServicer(node.channel, models),
        add_ConceptExtractorServiceServicer_to_server,
        warm_up=lambda: isinstance(model := models.get(), Trained) and model.tagger(),
    )

import logging
import threading

import grpc

from waypost.bloom_classifier.v1 import bloom_classifier_pb2 as pb
from waypost.bloom_classifier.v1.bloom_classifier_pb2_grpc import (
    BloomClassifierServiceServicer,
    add_BloomClassifierServiceServicer_to_server,
)
from waypost_bloom_classifier.classifying import Classifier, Verdict
from waypost_bloom_classifier.models import Models
from waypost_bloom_classifier.profiles import Profiles, numbered
from waypost_registry.registry import Registry
from waypost_runtime.errors import check_limit, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_runtime.paging import next_token, page_of

MAX_TEXTS, MAX_CHARACTERS, MAX_TEXT_CHARACTERS = 10_000, 4_000_000, 100_000
_POLL_SECONDS, _SECONDS_AFTER_FAILURE = 2, 30
_log = logging.getLogger(__name__)


class BloomClassifierServicer(BloomClassifierServiceServicer):
    def __init__(self, models: Models, profiles: Profiles) -> None:
        self._models, self._profiles = models, profiles

    def Classify(self, request: pb.ClassifyRequest, context: grpc.ServicerContext) -> pb.ClassifyResponse:
        check_limit(len(request.text), MAX_TEXT_CHARACTERS, "characters in a text")
        model = self._models.get(request.model_version)
        [reading] = model.read([request.text], with_words=True)
        return pb.ClassifyResponse(
            classification=_message(reading.whole),
            items=[pb.Item(text=text, classification=_message(verdict)) for text, verdict in reading.items],
            model_version=model.version,
            fallback=_fallback(model),
        )

    def ClassifyMany(self, request: pb.ClassifyManyRequest, context: grpc.ServicerContext) -> pb.ClassifyManyResponse:
        check_limit(len(texts := request.texts[:]), MAX_TEXTS, "texts")
        check_limit(sum(map(len, texts)), MAX_CHARACTERS, "characters")
        check_limit(max(map(len, texts), default=0), MAX_TEXT_CHARACTERS, "characters in a text")
        model = self._models.get(request.model_version)
        found = [_message(reading.whole) for reading in model.read(texts, request.with_words)]
        return pb.ClassifyManyResponse(classifications=found, model_version=model.version, fallback=_fallback(model))

    def GetProfile(self, request: pb.GetProfileRequest, context: grpc.ServicerContext) -> pb.GetProfileResponse:
        model = self._models.get(request.model_version)
        [tasks] = self._profiles.tasks([request.course_id], model)
        if request.course_id not in self._profiles.catalog.courses:
            raise not_found(f"there is no course {request.course_id!r} in the catalogue")
        profile = self._profiles.profile(request.course_id, tasks)
        return pb.GetProfileResponse(profile=profile, tasks=tasks, model_version=model.version)

    def ListProfiles(self, request: pb.ListProfilesRequest, context: grpc.ServicerContext) -> pb.ListProfilesResponse:
        page = page_of(request.page_size, request.page_token)
        if request.level not in pb.Level.values():
            raise invalid_argument(f"there is no level {request.level}")
        model, course_ids = self._models.get(request.model_version), self._profiles.course_ids()
        profiles = [
            each
            for each in map(self._profiles.profile, course_ids, self._profiles.tasks(course_ids, model))
            if each.level
        ]

        def share(profile: pb.Profile) -> float:
            return (profile.objectives.shares or profile.questions.shares)[(request.level or profile.level) - 1]

        profiles = sorted(filter(share, profiles), key=lambda each: (request.level or each.level, -share(each)))
        return pb.ListProfilesResponse(
            profiles=profiles[page], next_page_token=next_token(page, len(profiles)), model_version=model.version
        )

    def keep_up(self, stopping: threading.Event) -> None:
        """Classifies objectives and questions as they arrive, so that no caller waits for it."""
        done = None
        while not stopping.wait(_POLL_SECONDS):
            try:
                if course_ids := self._profiles.course_ids():
                    cursor, model = self._profiles.catalog.cursor, self._models.get()
                    if done != (cursor, model.version):
                        self._profiles.tasks(course_ids, model, lambda: not stopping.is_set())
                        done = cursor, model.version
            except grpc.RpcError as error:
                _log.warning("the catalogue's levels will be tried again", extra={"cause": error.details()})
                stopping.wait(_SECONDS_AFTER_FAILURE)


def _message(verdict: Verdict | None) -> pb.Classification:
    if verdict is None or verdict.top is None:
        return pb.Classification(mark=pb.MARK_NOT_A_TASK if verdict else pb.MARK_EMPTY)
    top, *levels = numbered([verdict.top, *verdict.levels])
    return pb.Classification(level=top, levels=levels, probabilities=verdict.chances.tolist(), words=verdict.words)


def _fallback(model: Classifier) -> "pb.Fallback.ValueType":
    return pb.FALLBACK_WORDS_ONLY if model.words_only else pb.FALLBACK_UNSPECIFIED


def build(node: Node) -> Service:
    models = Models(node.channel, Registry(node.home))
    servicer = BloomClassifierServicer(models, Profiles(node.channel))
    return Service(
        servicer, add_BloomClassifierServiceServicer_to_server, jobs=[servicer.keep_up], warm_up=models.published.get
    )

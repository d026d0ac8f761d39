import math
import time
from collections.abc import Iterable, Iterator
from typing import cast

import grpc
import numpy as np

from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost.pal.v1 import pal_pb2 as pb
from waypost.pal.v1.pal_pb2_grpc import PalServiceServicer, add_PalServiceServicer_to_server
from waypost_pal.histories import Flags
from waypost_pal.recommender import Answer, Recommender
from waypost_pal.recommenders import Recommenders
from waypost_pal.settings import PalSettings
from waypost_pal.viewings import Viewings, WatchSequences, export
from waypost_registry.registry import Registry
from waypost_runtime.errors import check_limit, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

DEFAULT_TOP, MAX_TOP = 10, 1000
MAX_VIEWS = MAX_LEARNERS = 100_000
MAX_FILTER_IDS = 1_000_000
_LEARNERS_AT_ONCE = 256


class PalServicer(PalServiceServicer):
    def __init__(self, channel: grpc.Channel, recommenders: Recommenders, sequences: WatchSequences) -> None:
        self._channel = channel
        self._recommenders = recommenders
        self._sequences = sequences

    def Recommend(self, request: pb.RecommendRequest, context: grpc.ServicerContext) -> pb.RecommendResponse:
        if not request.learner_id and not request.HasField("history"):
            raise invalid_argument("give a learner_id or a history")
        recommender, allowed, top = self._prepare(request)
        viewings = self._sequences.of(request.learner_id) if request.learner_id else _given(request.history)
        [[answer]] = recommender.answers(viewings, allowed, top)
        return _fill(pb.RecommendResponse(), answer, recommender.version)

    def RecommendMany(
        self, request: pb.RecommendManyRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.RecommendManyResponse]:
        check_limit(len(request.learner_ids), MAX_LEARNERS, "learners")
        if request.all_learners == bool(request.learner_ids):
            raise invalid_argument("give either learner_ids or all_learners")
        if not all(request.learner_ids):
            raise invalid_argument("a learner_id is empty")
        recommender, allowed, top = self._prepare(request)
        parts = export(self._channel, ExportRequest()) if request.all_learners else self._stored(request.learner_ids[:])
        for viewings in parts:
            for answers in recommender.answers(viewings, allowed, top):
                response = pb.RecommendManyResponse()
                for answer in answers:
                    _fill(response.learners.add(), answer, recommender.version)
                yield response

    def _prepare(self, request: pb.RecommendRequest | pb.RecommendManyRequest) -> tuple[Recommender, Flags, int]:
        if not 0 <= request.top <= MAX_TOP:
            raise invalid_argument(f"top must be from 1 to {MAX_TOP:,}")
        wanted = request.filter
        check_limit(max(len(wanted.allow.video_ids), len(wanted.exclude.video_ids)), MAX_FILTER_IDS, "ids in a filter")
        recommender = self._recommenders.current(request.model_version)
        if wanted.course_id and wanted.course_id not in self._recommenders.catalog.courses:
            raise not_found(f"there is no course {wanted.course_id!r} in the catalogue")
        only = wanted.allow.video_ids if wanted.HasField("allow") else None
        allowed = recommender.library.allowed(time.time(), wanted.course_id, only, wanted.exclude.video_ids or None)
        return recommender, allowed, request.top or DEFAULT_TOP

    def _stored(self, learner_ids: list[str]) -> Iterable[Viewings]:
        for start in range(0, len(learner_ids), _LEARNERS_AT_ONCE):
            yield Viewings.joined(list(map(self._sequences.of, learner_ids[start : start + _LEARNERS_AT_ONCE])))


def _given(history: pb.History) -> Viewings:
    check_limit(len(history.views), MAX_VIEWS, "views")
    views = [
        (view.start_time.seconds + view.start_time.nanos / 1e9 if view.HasField("start_time") else math.nan, view)
        for view in history.views
    ]
    if not any(math.isnan(start) for start, _ in views):
        views.sort(key=lambda timed: timed[0])
    times = np.array([start for start, _ in views], dtype=np.float64)
    return Viewings([""], np.array([len(views)]), [view.video_id for _, view in views], times)


def _fill(response: pb.RecommendResponse, answer: Answer, version: str) -> pb.RecommendResponse:
    response.learner_id, response.model_version = answer.learner_id, version
    response.fallback = cast("pb.Fallback.ValueType", answer.fallback)
    add = response.recommendations.add
    for video_id, score, reason in answer.videos:
        add(video_id=video_id, score=score, reason=reason)
    return response


def build(node: Node) -> Service:
    recommenders = Recommenders(node.channel, Registry(node.home))
    servicer = PalServicer(node.channel, recommenders, WatchSequences(node.channel, PalSettings()))
    return Service(servicer, add_PalServiceServicer_to_server, warm_up=recommenders.warm_up)

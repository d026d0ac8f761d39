import math
import time
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import cast

import grpc
import numpy as np

from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost.pal.v1 import pal_pb2 as pb
from waypost.pal.v1.pal_pb2_grpc import PalServiceServicer, add_PalServiceServicer_to_server
from waypost.times import timestamp
from waypost_pal.access import Access
from waypost_pal.encoding import Encoded
from waypost_pal.model import FAMILY
from waypost_pal.recommender import Answer, Recommender
from waypost_pal.recommenders import Recommenders
from waypost_pal.settings import PalSettings
from waypost_pal.viewings import Viewings, WatchSequences, export
from waypost_registry.registry import Registry
from waypost_runtime.errors import check_limit, failed_precondition, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

DEFAULT_TOP, MAX_TOP = 10, 1000
MAX_VIEWS = MAX_LEARNERS = MAX_VECTORS = 100_000
MAX_GROUPS = MAX_SIMILAR = 1000
MAX_FILTER_IDS = 1_000_000
_LEARNERS_AT_ONCE = 256


class PalServicer(PalServiceServicer):
    def __init__(
        self, channel: grpc.Channel, registry: Registry, recommenders: Recommenders, sequences: WatchSequences
    ) -> None:
        self._channel = channel
        self._registry = registry
        self._recommenders = recommenders
        self._sequences = sequences

    def Recommend(self, request: pb.RecommendRequest, context: grpc.ServicerContext) -> pb.RecommendResponse:
        recommender, access, top = self._prepare(request, request.model_version)
        [[answer]] = recommender.answers(self._viewings(request), access, top)
        return _fill(pb.RecommendResponse(), answer, recommender.version)

    def RecommendMany(
        self, request: pb.RecommendManyRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.RecommendManyResponse]:
        check_limit(len(request.learner_ids), MAX_LEARNERS, "learners")
        if request.all_learners == bool(request.learner_ids):
            raise invalid_argument("give either learner_ids or all_learners")
        if not all(request.learner_ids):
            raise invalid_argument("a learner_id is empty")
        recommender, access, top = self._prepare(request, request.model_version)
        parts = export(self._channel, ExportRequest()) if request.all_learners else self._stored(request.learner_ids[:])
        for viewings in parts:
            for answers in recommender.answers(viewings, access, top):
                response = pb.RecommendManyResponse()
                for answer in answers:
                    _fill(response.learners.add(), answer, recommender.version)
                yield response

    def EncodeLearners(
        self, request: pb.EncodeLearnersRequest, context: grpc.ServicerContext
    ) -> pb.EncodeLearnersResponse:
        moments = [np.array(each.before_millis or [math.inf]) / 1000 for each in request.learners]
        check_limit(sum(map(len, moments)), MAX_VECTORS, "vectors")
        recommender = self._recommenders.current(self._chosen(request.encoder))
        viewings = Viewings.joined(list(map(self._viewings, request.learners)))
        return pb.EncodeLearnersResponse(
            vectors=self._vectors(recommender.encoder.learners(viewings, moments), recommender.version)
        )

    def EncodeCourses(
        self, request: pb.EncodeCoursesRequest, context: grpc.ServicerContext
    ) -> pb.EncodeCoursesResponse:
        check_limit(len(request.course_ids), MAX_VECTORS, "vectors")
        recommender = self._recommenders.current(self._chosen(request.encoder))
        encoded = recommender.encoder.courses(request.course_ids)
        return pb.EncodeCoursesResponse(vectors=self._vectors(encoded, recommender.version))

    def EncodeVideos(self, request: pb.EncodeVideosRequest, context: grpc.ServicerContext) -> pb.EncodeVideosResponse:
        check_limit(len(request.video_ids), MAX_VECTORS, "vectors")
        recommender = self._recommenders.current(self._chosen(request.encoder))
        encoded = recommender.encoder.videos(request.video_ids)
        return pb.EncodeVideosResponse(vectors=self._vectors(encoded, recommender.version))

    def FindSimilarVideos(
        self, request: pb.FindSimilarVideosRequest, context: grpc.ServicerContext
    ) -> pb.FindSimilarVideosResponse:
        check_limit(len(request.video_ids), MAX_SIMILAR, "videos")
        recommender, access, top = self._prepare(request, self._chosen(request.encoder))
        response, ids = pb.FindSimilarVideosResponse(model_version=recommender.version), recommender.library.ids
        for videos, cosines in recommender.encoder.similar(request.video_ids, access.allowed(), top):
            response.videos.add(video_ids=[ids[video] for video in videos], similarities=cosines.tolist())
        return response

    def _chosen(self, choice: pb.EncoderChoice) -> str:
        if not choice.HasField("trained_until_time"):
            return choice.model_version
        until = choice.trained_until_time.ToDatetime(UTC)
        early = [
            (manifest.data_end, manifest.created, manifest.version)
            for manifest in self._registry.manifests(FAMILY)
            if manifest.settings["pal"] and manifest.data_end and manifest.data_end <= until
        ]
        if not early:
            raise failed_precondition(f"no PAL stopped learning by {until:%F %T} UTC; train one with --until")
        return max(early)[2]

    def _vectors(self, encoded: Encoded, version: str) -> pb.Vectors:
        return pb.Vectors(
            values=encoded.values.astype("<f4").tobytes(),
            width=encoded.values.shape[1],
            support=encoded.support.tolist(),
            model_version=version,
            data_end_time=timestamp(self._registry.manifest(version).data_end),
            fallback=pb.FALLBACK_TRITON_UNAVAILABLE if encoded.fell_back else pb.FALLBACK_UNSPECIFIED,
        )

    def _viewings(self, learner: pb.RecommendRequest | pb.LearnerMoments) -> Viewings:
        if not learner.learner_id and not learner.HasField("history"):
            raise invalid_argument("give a learner_id or a history")
        return self._sequences.of(learner.learner_id) if learner.learner_id else _given(learner.history)

    def _prepare(
        self, request: pb.RecommendRequest | pb.RecommendManyRequest | pb.FindSimilarVideosRequest, version: str
    ) -> tuple[Recommender, Access, int]:
        if not 0 <= request.top <= MAX_TOP:
            raise invalid_argument(f"top must be from 1 to {MAX_TOP:,}")
        wanted = request.filter
        check_limit(max(len(wanted.allow.video_ids), len(wanted.exclude.video_ids)), MAX_FILTER_IDS, "ids in a filter")
        check_limit(len(wanted.group_ids), MAX_GROUPS, "groups")
        recommender = self._recommenders.current(version)
        if wanted.course_id and wanted.course_id not in self._recommenders.catalog.courses:
            raise not_found(f"there is no course {wanted.course_id!r} in the catalogue")
        return recommender, Access(recommender.gates, wanted, time.time()), request.top or DEFAULT_TOP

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
    registry, settings = Registry(node.home), PalSettings()
    recommenders = Recommenders(node.channel, registry, settings)
    servicer = PalServicer(node.channel, registry, recommenders, WatchSequences(node.channel, settings))
    return Service(servicer, add_PalServiceServicer_to_server, warm_up=recommenders.warm_up, close=recommenders.close)

"""Which arm a learner is in. It follows from a hash, so every replica agrees without storing anything."""

import hashlib
import logging
import threading
from collections.abc import Mapping, Sequence

import grpc
from cachetools import TTLCache, cached

from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import PredictRequest
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.pal.v1.pal_pb2 import RecommendRequest
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_guide.notes import EXPOSURE, note
from waypost_runtime.errors import failed_precondition, not_found

_PROBE_SECONDS = 10
_log = logging.getLogger(__name__)


def arm_of(experiment: str, arms: Sequence[str], learner_id: str) -> str:
    return arms[int.from_bytes(hashlib.sha256(f"{experiment}\0{learner_id}".encode()).digest()[:8]) % len(arms)]


class Experiments:
    def __init__(self, channel: grpc.Channel, plans: Mapping[str, Sequence[str]]) -> None:
        self._log, self._plans = LogIngestServiceStub(channel), plans
        self._recorded: TTLCache[tuple[str, str, int], bool] = TTLCache(100_000, 600)
        self._channel, self._lock = channel, threading.Lock()
        self._is_missing = cached(TTLCache(1000, _PROBE_SECONDS), lock=threading.Lock())(self._probe)

    def assign(self, experiment: str, learner_id: str) -> str:
        if experiment not in self._plans:
            raise not_found(f"there is no experiment {experiment!r} in WAYPOST_GUIDE_EXPERIMENTS")
        if missing := [arm for arm in self._plans[experiment] if self._is_missing(arm)]:
            raise failed_precondition(f"the experiment {experiment!r} needs {missing[0]}, which is not published")
        stored = self._log.GetRevision(GetRevisionRequest(learner_id=learner_id))  # All aliases get one arm.
        arm = arm_of(experiment, self._plans[experiment], stored.learner_id)
        key = experiment, stored.learner_id, stored.reset_revision
        with self._lock:
            if key in self._recorded:
                return arm
        facts = {"experiment": experiment, "arm": arm, "plan": self._plans[experiment]}
        self._log.RecordEvents(RecordEventsRequest(events=[note(EXPOSURE, stored.learner_id, experiment, "", **facts)]))
        with self._lock:
            self._recorded[key] = True
        return arm

    def arms(self, learner_id: str) -> list[str]:
        """In every experiment that can run."""
        ready = [name for name, arms in self._plans.items() if not any(map(self._is_missing, arms))]
        return [self.assign(experiment, learner_id) for experiment in ready]

    def _probe(self, arm: str) -> bool:
        try:
            if arm.startswith("pal-"):
                PalServiceStub(self._channel).Recommend(RecommendRequest(learner_id="-", top=1, model_version=arm))
            elif arm.startswith("tracer-"):
                KnowledgeTracerServiceStub(self._channel).Predict(PredictRequest(learner_id="-", model_version=arm))
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.NOT_FOUND:
                _log.warning("an experiment waits for a model that is not published", extra={"version": arm})
                return True
        return False

"""Which arm a learner is in. It follows from a hash, so every replica agrees without storing anything."""

import hashlib
import threading
from collections.abc import Mapping, Sequence

import grpc
from cachetools import TTLCache

from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_guide.notes import EXPOSURE, note
from waypost_runtime.errors import not_found


def arm_of(experiment: str, arms: Sequence[str], learner_id: str) -> str:
    return arms[int.from_bytes(hashlib.sha256(f"{experiment}\0{learner_id}".encode()).digest()[:8]) % len(arms)]


class Experiments:
    def __init__(self, channel: grpc.Channel, plans: Mapping[str, Sequence[str]]) -> None:
        self._log, self._plans = LogIngestServiceStub(channel), plans
        self._recorded: TTLCache[tuple[str, str, int], bool] = TTLCache(100_000, 600)
        self._lock = threading.Lock()

    def assign(self, experiment: str, learner_id: str) -> str:
        if experiment not in self._plans:
            raise not_found(f"there is no experiment {experiment!r} in WAYPOST_GUIDE_EXPERIMENTS")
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
        """In every running experiment."""
        return [self.assign(experiment, learner_id) for experiment in self._plans]

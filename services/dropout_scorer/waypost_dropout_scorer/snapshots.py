"""Courses' ledgers in memory, kept in step with log_ingest and the catalogue."""

import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakValueDictionary

import grpc
from cachetools import TTLCache

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionResponse
from waypost_dropout_scorer.cohorts import Cohorts
from waypost_dropout_scorer.ledger import Ledger
from waypost_dropout_scorer.reading import learners_of, read_ledger
from waypost_dropout_scorer.settings import DropoutSettings
from waypost_dropout_scorer.syllabus import Syllabus

KEPT_SECONDS = 600


@dataclass(frozen=True)
class Snapshot:
    """A course's learners with all that they did anywhere; or, under the empty course id, everyone."""

    revision: int  # Read before the rows, so that the rows are at least as new.
    syllabus: Syllabus
    ledger: Ledger
    taken: float = field(default_factory=time.monotonic)

    @cached_property
    def cohorts(self) -> Cohorts:
        return Cohorts(self.ledger)

    def knows(self, learner: GetRevisionResponse) -> bool:
        return max(learner.learner_revision, learner.reset_revision) <= self.revision


class Snapshots:
    def __init__(self, channel: grpc.Channel, settings: DropoutSettings) -> None:
        self._channel = channel
        self._catalog = CatalogMirror(channel)
        self._syllabus = Syllabus(self._catalog)
        self._cohort_seconds = settings.cohort_seconds
        most = settings.cached_events
        self._held: TTLCache[str, Snapshot] = TTLCache(
            most, KEPT_SECONDS, getsizeof=lambda held: min(len(held.ledger.events.time) + 1000, most)
        )
        self._lock = threading.Lock()
        self._reading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def syllabus(self) -> Syllabus:
        if self._catalog.refresh() != self._syllabus.cursor:
            self._syllabus = Syllabus(self._catalog)
        return self._syllabus

    def recent(self, course_id: str, revision: int) -> Snapshot | None:
        """Good enough to stand for one learner's cohort."""
        held = self._get(course_id)
        if held and course_id in held.ledger.course_numbers and time.monotonic() - held.taken < self._cohort_seconds:
            return held
        return self.current(course_id, revision)

    def current(self, course_id: str, revision: int) -> Snapshot | None:
        """Holds all up to the revision. None if the course has no learners."""
        syllabus = self.syllabus()
        with self._lock:
            reading = self._reading.setdefault(course_id, threading.Lock())
        with reading:  # Callers who want the same course wait for one read.
            held = self._get(course_id)
            if held and held.revision >= revision and held.syllabus.cursor == syllabus.cursor:
                return held
            learner_ids = learners_of(self._channel, course_id) if course_id else []
            if course_id and not learner_ids:
                return None
            snapshot = Snapshot(revision, syllabus, read_ledger(self._channel, syllabus, learner_ids))
            with self._lock:
                self._held[course_id] = snapshot
            return snapshot

    def _get(self, course_id: str) -> Snapshot | None:
        with self._lock:
            self._held.expire()
            return self._held.get(course_id)

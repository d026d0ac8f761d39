"""Chooses whom to score and as of when, and ranks them."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import grpc
import numpy as np
from cachetools import TTLCache

from waypost.log_ingest.v1.log_ingest_pb2 import GetRevisionRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_dropout_scorer.cohorts import Cohorts
from waypost_dropout_scorer.features import Moments
from waypost_dropout_scorer.ledger import NEVER, Ints, Ledger, now_millis
from waypost_dropout_scorer.reading import read_ledger
from waypost_dropout_scorer.scorers import Scorer, Scores, Verdict, days_silent
from waypost_dropout_scorer.settings import DropoutSettings
from waypost_dropout_scorer.snapshots import KEPT_SECONDS, Snapshots
from waypost_runtime.errors import not_found

_KEPT_ROWS = 500_000


class Row(NamedTuple):
    learner_id: str
    course_id: str
    as_of: int
    days_inactive: float
    verdict: Verdict


@dataclass(frozen=True)
class Ranking:
    """Holds figures only; they are put into words a page at a time."""

    scorer: Scorer
    pairs: list[tuple[str, str]]  # of learner id and course id
    as_of: Ints
    scores: Scores
    order: Ints

    @classmethod
    def of(cls, scorer: Scorer, ledger: Ledger, cohorts: Cohorts, moments: Moments) -> Self:
        scores, course = scorer.score(ledger, cohorts, moments), ledger.enrolments.course[moments.rows]
        pairs = [ledger.pairs[row] for row in moments.rows.tolist()]
        return cls(scorer, pairs, moments.as_of, scores, np.lexsort((-scores.risk, course)))

    def active_within(self, days: int) -> Self:
        return replace(self, order=self.order[days_silent(self.scores.features)[self.order] < days])

    def rows(self, page: slice) -> Iterator[Row]:
        chosen = self.order[page]
        scores = Scores(self.scores.features.rows(chosen), self.scores.risk[chosen], self.scores.effects[chosen])
        return map(
            Row,
            (self.pairs[row][0] for row in chosen.tolist()),
            (self.pairs[row][1] for row in chosen.tolist()),
            self.as_of[chosen].tolist(),
            scores.features["recency.days"].tolist(),
            self.scorer.verdicts(scores),
        )


class Rankings:
    def __init__(self, channel: grpc.Channel, settings: DropoutSettings) -> None:
        self._channel = channel
        self._log = LogIngestServiceStub(channel)
        self._snapshots = Snapshots(channel, settings)
        self._held: TTLCache[tuple[object, ...], tuple[int, str, Ranking]] = TTLCache(
            _KEPT_ROWS, KEPT_SECONDS, getsizeof=lambda held: min(len(held[2].order) + 100, _KEPT_ROWS)
        )
        self._lock = threading.Lock()

    def of_course(self, scorer: Scorer, course_id: str, at: int | None, continuing: bool) -> Ranking | None:
        """None if there is nobody to score. Later pages keep the first one's ranking, unless someone was erased."""
        store, syllabus = self._log.GetRevision(GetRevisionRequest()), self._snapshots.syllabus()
        key = (scorer.version, course_id, at)
        with self._lock:
            revision, cursor, ranking = self._held.get(key, (-1, "", None))
        if revision >= store.reset_revision if continuing else (revision, cursor) == (store.revision, syllabus.cursor):
            return ranking
        snapshot = self._snapshots.current(course_id, store.revision)
        if snapshot is None or (course_id and course_id not in snapshot.ledger.course_numbers):
            if course_id not in syllabus.courses:
                raise not_found(f"there is no course {course_id!r}")
            return None
        ledger = snapshot.ledger
        courses = [ledger.course_numbers[course_id]] if course_id else range(len(ledger.courses))
        parts = [_due(ledger, course, ledger.enrolments_by_course[course], at, -NEVER) for course in courses]
        if not any(parts):
            return None
        ranking = Ranking.of(scorer, ledger, snapshot.cohorts, Moments.joined(parts))
        with self._lock:
            self._held[key] = store.revision, syllabus.cursor, ranking
        return ranking

    def of_learner(self, scorer: Scorer, learner_id: str, course_id: str, at: int | None) -> Iterator[Ranking]:
        """One for each course. The learner's events are read afresh unless the course's snapshot has them all."""
        learner = self._log.GetRevision(GetRevisionRequest(learner_id=learner_id))
        if not learner.learner_revision:
            return

        def read() -> Ledger:
            return read_ledger(self._channel, self._snapshots.syllabus(), [learner.learner_id])

        fresh = None if course_id else read()
        for wanted in fresh.course_numbers if fresh else [course_id]:
            snapshot = self._snapshots.recent(wanted, learner.revision)
            if snapshot is None or wanted not in snapshot.ledger.course_numbers:
                continue
            ledger = fresh or (snapshot.ledger if snapshot.knows(learner) else read())
            if (row := ledger.rows.get((learner.learner_id, wanted))) is None:
                continue
            newest = snapshot.ledger.newest(snapshot.ledger.course_numbers[wanted])
            if moments := _due(ledger, ledger.course_numbers[wanted], np.array([row]), at, newest):
                yield Ranking.of(scorer, ledger, snapshot.cohorts, moments)


def _due(ledger: Ledger, course: int, rows: Ints, at: int | None, newest_elsewhere: int) -> Moments:
    """Those of the rows that are to be scored. Without a time, whoever has left by now is not."""
    as_of = max(ledger.newest(course), newest_elsewhere) if at is None else at
    standing_time = min(now_millis(), ledger.courses[course].end) if at is None else at
    rows = rows[ledger.current(course, rows, as_of, standing_time) & (as_of > -NEVER)]
    return Moments(rows, np.full(len(rows), as_of))

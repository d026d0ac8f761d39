"""Labels beside their features, read through the other services."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import grpc
import numpy as np

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_OUTCOMES, ExportRequest
from waypost.pal.v1 import pal_pb2
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_dropout_scorer.cohorts import Cohorts
from waypost_dropout_scorer.features import Features, features
from waypost_dropout_scorer.learner_vectors import learner_vectors
from waypost_dropout_scorer.ledger import DAY, NEVER, SHARED_KINDS, Flags, Ledger
from waypost_dropout_scorer.model import Task
from waypost_dropout_scorer.options import LabelSource
from waypost_dropout_scorer.reading import export, read_ledger
from waypost_dropout_scorer.syllabus import Syllabus
from waypost_dropout_scorer.training.labels import Labels, derived, supplied
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

FEWEST_LEARNERS = 30
_MOST_ACTIVITIES = 12


@dataclass(frozen=True)
class Examples:
    task: Task
    labels: Labels
    features: Features

    def __getitem__(self, chosen: Flags) -> Self:
        return replace(self, labels=self.labels[chosen], features=self.features.rows(chosen))

    @property
    def known_at(self) -> int:
        """When the last label could be told."""
        return int(self.labels.moments.as_of.max()) + (self.task.silent_days or 0) * DAY


def shortage(labels: Labels, fewest: int = FEWEST_LEARNERS) -> str | None:
    dropping, staying = (len(np.unique(labels.learner[labels.dropped == dropped])) for dropped in (True, False))
    if min(dropping, staying) >= fewest:
        return None
    return f"{dropping:,} learners who dropped out and {staying:,} who stayed, and {fewest} of each are needed"


def date_of(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)


class Study:
    """The platform's data, read once."""

    def __init__(self, channel: grpc.Channel, source: LabelSource, days: int, until: datetime | None) -> None:
        catalog = CatalogMirror(channel)
        catalog.refresh()
        self._channel = channel
        self._ledger = read_ledger(channel, Syllabus(catalog))
        if homeless := int((self._ledger.events.enrolment < 0).sum()):
            tell(f"{homeless:,} events count in no course: give them a course_id, or import their videos and questions")
        if homeless == len(self._ledger.events.time):
            raise failed_precondition("dropout needs learners' events with times and courses, and there are none")
        end = round(until.timestamp() * 1000) if until else NEVER
        labels, silent_days = self._labels(source, days, end)
        activities = _commonest_activities(self._ledger, int(labels.moments.as_of.max()))
        known = features(self._ledger, Cohorts(self._ledger), labels.moments, activities)
        course_day = np.nan_to_num(known["calendar.course_day"])
        course_days = int(course_day.min()), int(course_day.max())
        self.examples = Examples(
            Task(silent_days=silent_days, course_days=course_days, activities=activities), labels, known
        )

    def _labels(self, source: LabelSource, days: int, until: int) -> tuple[Labels, int | None]:
        if source != LabelSource.derived:
            outcomes = export(self._channel, ExportRequest(table=TABLE_OUTCOMES))
            labels = supplied(self._ledger, outcomes["learner_id", "course_id", "time", "dropped", "received"], until)
            if unused := outcomes.height - len(labels):
                tell(f"{unused:,} outcomes are not used: too late, or with no enrolment or event by their cut-off")
            if not (lack := shortage(labels)):
                return labels, None
            if source == LabelSource.supplied:
                raise failed_precondition(f"too few outcomes to learn from: they name {lack}")
            if outcomes.height:
                tell(f"Deriving labels, since the outcomes name {lack}")
        labels = derived(self._ledger, days, until)
        if lack := shortage(labels):
            raise failed_precondition(
                f"too little data to learn dropout from: the cut-offs with {days} days of data after them show {lack}"
            )
        return labels, days

    def with_pal(self) -> tuple[Flags, Examples] | None:
        """The examples that some PAL has seen nothing after, with its vectors. At least half of them must be such."""
        as_of = self.examples.labels.moments.as_of
        if not np.nansum(self.examples.features["views.all"]):
            return None
        for latest in (int(as_of.min()), int(np.median(as_of))):
            if encoder := self._pal_trained_until(latest):
                break
        else:
            tell(
                "PAL's vectors are left out, since no version of PAL was trained before the cut-offs. To try them, run"
                f" `waypost train pal --until {date_of(int(np.quantile(as_of, 0.2))):%F}` before the usual training"
            )
            return None
        later = as_of >= encoder.data_end_time.ToMilliseconds()
        examples = self.examples[later]
        if shortage(examples.labels):
            return None
        vectors = learner_vectors(self._channel, encoder.model_version, self._ledger, examples.labels.moments)
        task = examples.task.model_copy(update={"pal_version": encoder.model_version})
        return later, Examples(task, examples.labels, examples.features.beside(vectors))

    def _pal_trained_until(self, millis: int) -> pal_pb2.Vectors | None:
        request = pal_pb2.EncodeLearnersRequest()
        request.encoder.trained_until_time.FromMilliseconds(millis)
        try:
            return PalServiceStub(self._channel).EncodeLearners(request).vectors
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                raise
            return None


def _commonest_activities(ledger: Ledger, until: int) -> list[str]:
    counts = np.bincount(ledger.events.kind[ledger.events.time <= until])[SHARED_KINDS:]
    commonest = Counter(dict(zip(ledger.activities, counts.tolist(), strict=False))).most_common(_MOST_ACTIVITIES)
    return [name for name, count in commonest if count]

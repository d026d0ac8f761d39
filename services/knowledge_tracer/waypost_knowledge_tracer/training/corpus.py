"""What training reads from the other services."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import grpc
import numpy as np

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost.pal.v1.pal_pb2 import EncodeLearnersRequest
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost.times import timestamp
from waypost_knowledge_tracer.answers import Answers
from waypost_knowledge_tracer.bank import Bank, Concept, Vocabulary, concepts_of
from waypost_knowledge_tracer.reading import answers_of, stored_answers, with_profiles
from waypost_knowledge_tracer.training.cooccurrence import clusters, nearness_vectors
from waypost_knowledge_tracer.training.task import FOLDS, Task
from waypost_runtime.errors import failed_precondition

_FEWEST_ANSWERS = 200
_MOST_TOPICS = 128


@dataclass(frozen=True)
class Corpus:
    answers: Answers
    learner_ids: list[str]
    bank: Bank
    prerequisites: frozenset[tuple[str, str]]
    pal_version: str = ""

    @classmethod
    def read(cls, channel: grpc.Channel, until: datetime | None = None) -> Self:
        rows = stored_answers(channel, ExportRequest(exclude_staff=True, until_time=timestamp(until)))
        catalog = CatalogMirror(channel, with_text=True)
        catalog.refresh()
        bank = Bank(Vocabulary({id_: [""] for id_ in rows["question_id"].unique(maintain_order=True)}), {})
        answers, learner_ids = answers_of(rows, bank)
        check_enough(answers)
        bank = Bank(_vocabulary(bank.ids, answers, catalog), catalog.questions)
        return cls(answers, learner_ids, bank, catalog.prerequisites)

    def with_pal(self, channel: grpc.Channel, until: datetime | None = None) -> Self:
        """With the vectors of the live PAL, or of one that saw no view after `until`."""
        request = EncodeLearnersRequest()
        if until:
            request.encoder.trained_until_time.FromDatetime(until)
        version = PalServiceStub(channel).EncodeLearners(request).vectors.model_version
        return replace(
            self, answers=with_profiles(channel, version, self.answers, self.learner_ids), pal_version=version
        )

    def task(self, seed: int = 0) -> Task:
        return Task(self.answers, self.bank, self.prerequisites, seed)

    @property
    def end(self) -> datetime | None:
        newest = np.fmax.reduce(self.answers.times)
        return None if np.isnan(newest) else datetime.fromtimestamp(newest, UTC)


def check_enough(answers: Answers) -> None:
    learners = len(answers.spans()[0])
    if learners < FOLDS or len(answers) < _FEWEST_ANSWERS:
        raise failed_precondition(
            f"the tracer needs {_FEWEST_ANSWERS} answers by {FOLDS} learners, not counting staff; "
            f"it found {len(answers):,} by {learners:,}. `waypost import` stores answers."
        )


def _vocabulary(ids: list[str], answers: Answers, catalog: CatalogMirror) -> Vocabulary:
    """Questions without concepts are grouped into topics, by which are asked together."""
    tags: list[list[Concept]] = [concepts_of(catalog.questions[id_]) if id_ in catalog.questions else [] for id_ in ids]
    if untagged := [number for number, own in enumerate(tags) if not own]:
        vectors = nearness_vectors(answers.learners, answers.questions, len(ids), 32)[untagged]
        for number, topic in zip(untagged, clusters(vectors, _MOST_TOPICS).tolist(), strict=True):
            tags[number] = [topic]
    return Vocabulary(dict(zip(ids, tags, strict=True)))

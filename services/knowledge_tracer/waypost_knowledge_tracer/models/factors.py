"""The baselines in which an answer depends on a weighted sum of the learner's traits."""

from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Lanes, Memory
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.models.traits import (
    QuestionTable,
    Response,
    concept_levels,
    refit,
    refit_by_concept,
    tag_pattern,
)

_MOST_PRACTICE = 30  # LFA's straight line would otherwise end in certainty.


def _linear(loadings: Floats, easiness: Floats) -> Response:
    def respond(rows: Ints, traits: Floats) -> tuple[Floats, Floats]:
        slopes = loadings[rows]
        return (slopes * traits).sum(1) + easiness[rows], slopes

    return respond


@dataclass(frozen=True)
class Factors(Tracer):
    """IRT and MIRT, which are logistic, and PMF and QPMF, which have noise."""

    loadings: QuestionTable
    easiness: QuestionTable
    variances: Floats
    noise: float
    by_concept: bool  # The traits are the concepts, and the loadings depart from the Q-matrix.

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        loadings = self.loadings.of(answers.questions, bank)
        if self.by_concept:
            loadings += tag_pattern(answers.questions, bank)
        traits = np.broadcast_to(np.arange(len(self.variances)), loadings.shape)
        respond = _linear(loadings, self.easiness.of(answers.questions, bank)[:, 0])
        return refit(answers, traits, self.variances, respond, self.noise, memory)


@dataclass(frozen=True)
class Qmirt(Tracer):
    """MIRT with a trait for each concept, masked by the Q-matrix."""

    log_loadings: QuestionTable  # by slot
    easiness: QuestionTable
    variances: Floats

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        tagged = bank.slots(answers.questions) >= 0
        loadings = np.exp(self.log_loadings.of(answers.questions, bank)[:, : tagged.shape[1]])
        loadings *= tagged / tagged.sum(1, keepdims=True)
        respond = _linear(loadings, self.easiness.of(answers.questions, bank)[:, 0])
        return refit_by_concept(answers, bank, self.variances, respond, memory)

    def levels(self, bank: Bank, memory: Memory, time: float) -> Floats:
        return concept_levels(bank, memory)


def practice(answers: Answers, bank: Bank, memory: Memory | None) -> tuple[Ints, Ints, Floats]:
    """For each concept of each row: the row, the concept, and how often the learner has practised it."""
    owners, concepts = bank.tags(answers.questions)
    seen = answers.seen[owners, None].astype(np.float32)
    counts = Lanes(answers.learners[owners], concepts).resume(np.ones_like(seen), seen, memory, "practice")
    return owners, concepts, np.minimum(counts[:, 0], _MOST_PRACTICE)


@dataclass(frozen=True)
class Lfa(Tracer):
    """Learning factors analysis: ability, plus each concept's easiness and its gain from each practice."""

    intercept: float
    concepts: Floats  # [concepts + 1, 2]: easiness and gain
    variances: Floats

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        owners, concepts, counts = practice(answers, bank, memory)
        easiness, gain = self.concepts.take(concepts, axis=0, mode="clip").T
        respond = _linear(np.ones((len(answers), 1)), self.intercept + np.bincount(owners, easiness + gain * counts))
        return refit(answers, np.zeros((len(answers), 1), int), self.variances, respond, 0, memory)

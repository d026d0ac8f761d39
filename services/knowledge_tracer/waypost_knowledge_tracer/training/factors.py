"""Fits IRT, MIRT, QMIRT, LFA, PMF and QPMF."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_knowledge_tracer.answers import Floats, Ints, spread
from waypost_knowledge_tracer.bank import SLOTS, Bank
from waypost_knowledge_tracer.models.factors import Factors, Lfa, Qmirt, practice
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.models.traits import tag_pattern
from waypost_knowledge_tracer.training.loop import Schedule, array, floats
from waypost_knowledge_tracer.training.parameters import (
    ConceptTraits,
    QuestionParameters,
    TraitModel,
    Traits,
    pick,
)
from waypost_knowledge_tracer.training.task import Task

SCORE_NOISE = 0.16  # the variance of a score about a linear model's value
_SCORE_A_LOGIT = 0.2
_LATENT_TRAITS = 8
_ORDER_WEIGHT = 0.05


class _Latent(TraitModel):
    def __init__(self, task: Task, width: int, noise: float) -> None:
        super().__init__(task)
        unit, self.noise = _SCORE_A_LOGIT if noise else 1.0, noise
        self.traits = Traits(int(self.owners[-1]) + 1, width, unit**2)
        start = 0.1 * torch.randn(task.bank.known_concepts, width)
        self.loadings = QuestionParameters(task.bank, width, 0.3, start)
        self.loadings.overall.data[0] = 1
        self.easiness = QuestionParameters(task.bank, 1, 0.8 * unit)

    def misfit(self, rows: Ints) -> Tensor:
        questions = self.questions[rows]
        values = (self.traits(self.owners[rows]) * self.loadings(questions)).sum(1) + self.easiness(questions)[:, 0]
        return squared_misfit(values, self.scores[rows]) if self.noise else self.log_loss(values, rows)

    def served(self) -> Tracer:
        variances = np.full(self.traits.means.shape[1], self.traits.variance)
        return Factors(self.loadings.served(), self.easiness.served(), variances, self.noise, by_concept=False)


def squared_misfit(values: Tensor, scores: Tensor) -> Tensor:
    return functional.mse_loss(values, scores) / (2 * SCORE_NOISE)


def irt(task: Task) -> Iterator[Tracer]:
    return _Latent(task, 1, 0).fitted()


def mirt(task: Task) -> Iterator[Tracer]:
    return _Latent(task, _LATENT_TRAITS, 0).fitted()


def pmf(task: Task) -> Iterator[Tracer]:
    return _Latent(task, _LATENT_TRAITS, SCORE_NOISE).fitted()


class OrderedVectors(nn.Module):
    """A vector over the concepts for each question, with the Q-matrix as a partial order on its elements.

    It is the question's row of the Q-matrix, plus what its neighbours share, plus a part of its own. So its prior is
    a normal around the mean of the questions that share a concept with it.
    """

    def __init__(self, bank: Bank) -> None:
        super().__init__()
        self.departures = QuestionParameters(bank, bank.known_concepts + 1, 0.08)
        self.pattern = floats(tag_pattern(np.arange(bank.known_questions), bank))

    def forward(self, questions: Tensor) -> tuple[Tensor, Tensor]:
        """The questions' vectors, and the mean loss from untagged concepts that outweigh the tagged ones."""
        pattern = self.pattern[questions]
        vectors = self.departures(questions) + pattern
        others = torch.randint(pattern.shape[1], (len(questions), 4))
        margins = (vectors * pattern).sum(1, keepdim=True) - vectors.gather(1, others)
        return vectors, -_ORDER_WEIGHT * (functional.logsigmoid(margins) * (pattern.gather(1, others) == 0)).mean()


class _Qpmf(TraitModel):
    schedule = Schedule(epochs=6, rate=0.04)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.traits = Traits(int(self.owners[-1]) + 1, task.bank.known_concepts + 1, 0.03)
        self.vectors, self.easiness = OrderedVectors(task.bank), QuestionParameters(task.bank, 1, 0.8 * _SCORE_A_LOGIT)

    def misfit(self, rows: Ints) -> Tensor:
        vectors, disorder = self.vectors(self.questions[rows])
        values = (self.traits(self.owners[rows]) * vectors).sum(1) + self.easiness(self.questions[rows])[:, 0]
        misfit: Tensor = squared_misfit(values, self.scores[rows]) + disorder
        return misfit

    def served(self) -> Tracer:
        variances = np.full(self.traits.means.shape[1], self.traits.variance)
        return Factors(
            self.vectors.departures.served(), self.easiness.served(), variances, SCORE_NOISE, by_concept=True
        )


def qpmf(task: Task) -> Iterator[Tracer]:
    return _Qpmf(task).fitted()


class _Qmirt(TraitModel):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        tagged = task.bank.slots(task.answers.questions) >= 0
        self.shares = floats(tagged / tagged.sum(1, keepdims=True))
        self.traits = ConceptTraits(task, general=0.6, specific=0.5)
        self.log_loadings = QuestionParameters(task.bank, SLOTS, 0.25)
        self.easiness = QuestionParameters(task.bank, 1, 0.8)

    def misfit(self, rows: Ints) -> Tensor:
        loadings = self.log_loadings(self.questions[rows])[:, : self.shares.shape[1]].exp() * self.shares[rows]
        return self.log_loss((loadings * self.traits(rows)).sum(1) + self.easiness(self.questions[rows])[:, 0], rows)

    def served(self) -> Tracer:
        return Qmirt(self.log_loadings.served(), self.easiness.served(), self.traits.variances)


def qmirt(task: Task) -> Iterator[Tracer]:
    return _Qmirt(task).fitted()


class _Lfa(TraitModel):
    _PRACTICE_UNIT = 10

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        owners, concepts, counts = practice(task.answers, task.bank, None)
        self._firsts, self._breadths = np.unique(owners, return_index=True, return_counts=True)[1:]
        self._concepts, self._terms = torch.from_numpy(concepts), floats(np.c_[counts**0, counts / self._PRACTICE_UNIT])
        self.traits = Traits(int(self.owners[-1]) + 1, 1, 0.7)
        self.intercept = nn.Parameter(torch.zeros(()))
        self.concepts = nn.Parameter(torch.zeros(task.bank.known_concepts + 1, 2))

    def misfit(self, rows: Ints) -> Tensor:
        owners, pairs = map(torch.from_numpy, spread(self._firsts[rows], self._breadths[rows]))
        terms = (pick(self.concepts, self._concepts[pairs]) * self._terms[pairs]).sum(1)
        return self.log_loss((self.traits(self.owners[rows])[:, 0] + self.intercept).index_add(0, owners, terms), rows)

    def penalty(self) -> Tensor:
        return super().penalty() + self.concepts.square().sum() / 2

    def served(self) -> Tracer:
        concepts: Floats = array(self.concepts) / [1, self._PRACTICE_UNIT]
        return Lfa(self.intercept.item(), concepts, np.array([self.traits.variance]))


def lfa(task: Task) -> Iterator[Tracer]:
    return _Lfa(task).fitted()

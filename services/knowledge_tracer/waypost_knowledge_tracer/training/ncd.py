"""Fits NCD, alone or on PAL's vectors of the learners."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_knowledge_tracer.answers import Floats, Ints
from waypost_knowledge_tracer.bank import SLOTS
from waypost_knowledge_tracer.models.ncd import Ncd
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.loop import array, floats
from waypost_knowledge_tracer.training.parameters import ConceptTraits, QuestionParameters, TraitModel, pick
from waypost_knowledge_tracer.training.task import Task

_WIDTHS = 32, 16
_PROFILE_SAMPLE = 20_000


class _Positive(nn.Module):
    """Weights that cannot be negative, so that more proficiency never lowers a chance."""

    def __init__(self, *shape: int, mean: float) -> None:
        super().__init__()
        self.logs, self._mean = nn.Parameter(torch.randn(shape)), mean

    def forward(self) -> Tensor:
        return self._mean * (0.2 * self.logs).exp()


class _FromProfile(nn.Module):
    """The level on each concept at which PAL's vector puts a learner: a common direction, and the concept's own."""

    def __init__(self, profiles: Floats, concepts: int) -> None:
        super().__init__()
        sample = profiles[:: 1 + len(profiles) // _PROFILE_SAMPLE]
        self._profiles, self._mean = torch.from_numpy(profiles), floats(sample.mean(0))
        self._scale = 0.3 / (float(sample.var(0).sum()) + 1e-6) ** 0.5
        self.common = nn.Parameter(torch.zeros(profiles.shape[1]))
        self.own = nn.Parameter(torch.zeros(concepts + 1, profiles.shape[1]))

    def directions(self) -> Tensor:
        return (self.common + 0.3 * self.own).mul(self._scale)

    def forward(self, rows: Ints, slots: Tensor) -> Tensor:
        levels: Tensor = (pick(self.directions(), slots) * (self._profiles[rows] - self._mean)[:, None]).sum(2)
        return levels

    def served(self) -> Floats:
        return array(torch.column_stack([self.directions(), -self.directions() @ self._mean]))


class _Ncd(TraitModel):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        bank, profiles, (inner, outer) = task.bank, task.answers.profiles, _WIDTHS
        slots = bank.slots(task.answers.questions)
        self._slots, self._tagged = torch.from_numpy(np.maximum(slots, 0)), floats(slots >= 0)
        self.traits = ConceptTraits(task, general=0.3, specific=0.25)
        self.difficulty, self.departures = QuestionParameters(bank, 1, 0.55), QuestionParameters(bank, SLOTS, 0.2)
        self.discrimination = QuestionParameters(bank, 1, 0.5)
        self.first = _Positive(bank.known_concepts + 1, inner, mean=3)
        self.second, self.third = _Positive(inner, outer, mean=1 / inner), _Positive(outer, mean=5 / outer)
        self.biases = nn.ParameterList([0.5 * torch.randn(inner), 0.3 * torch.randn(outer), torch.zeros(1)])
        self.from_profile = None if profiles is None else _FromProfile(profiles, bank.known_concepts)

    def misfit(self, rows: Ints) -> Tensor:
        questions, slots, levels = self.questions[rows], self._slots[rows], self.traits(rows)
        if self.from_profile is not None:
            levels = levels + self.from_profile(rows, slots)
        difficulty = self.difficulty(questions) + self.departures(questions)[:, : slots.shape[1]]
        gaps = self.discrimination(questions).sigmoid() * self._tagged[rows] * (levels.sigmoid() - difficulty.sigmoid())
        inner = functional.embedding_bag(slots, self.first(), per_sample_weights=gaps, mode="sum") + self.biases[0]
        outer = torch.addmm(self.biases[1], inner.tanh(), self.second()).tanh()
        return self.log_loss(outer @ self.third() + self.biases[2], rows)

    def penalty(self) -> Tensor:
        free = [self.first.logs, *(self.from_profile.parameters() if self.from_profile else ())]
        return super().penalty() + torch.stack([each.square().sum() for each in free]).sum() / 2

    def served(self) -> Tracer:
        return Ncd(
            self.difficulty.served(),
            self.departures.served(),
            self.discrimination.served(),
            [array(layer()) for layer in (self.first, self.second, self.third)],
            [array(bias) for bias in self.biases],
            self.traits.variances,
            self.from_profile.served() if self.from_profile else None,
        )


def ncd(task: Task) -> Iterator[Tracer]:
    """With PAL's vectors, if the task's answers have them."""
    return _Ncd(task).fitted()

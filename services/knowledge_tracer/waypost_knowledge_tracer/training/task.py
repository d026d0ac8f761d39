"""What a model is trained on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Flags, Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.models.tracer import Tracer

FOLDS = 10


@dataclass(frozen=True)
class Task:
    answers: Answers  # to the bank's known questions
    bank: Bank
    prerequisites: frozenset[tuple[str, str]]
    seed: int

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold, by its learner."""
        return self.answers.dealt(FOLDS, np.random.default_rng(self.seed))

    @property
    def held(self) -> Flags:
        held: Flags = self.folds == 0
        return held


Recipe = Callable[[Task], Iterator[Tracer]]
"""Yields a tracer that has not seen the held-out learners, to be measured on them, and then one that has."""

"""The one interface of every model."""

from abc import ABC, abstractmethod

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Memory

_CELLS_AT_ONCE = 20_000_000  # Some models hold a figure for each row and concept.


class Tracer(ABC):
    """A frozen dataclass of arrays and graphs. It holds nothing on any learner."""

    @abstractmethod
    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        """Each row's chance, from its learner's earlier answered rows. There is at least one row.

        A memory is one learner's: their rows go on from it, and the answered ones are added to it.
        """

    def trace_many(self, answers: Answers, bank: Bank) -> Floats:
        """For any number of learners, in bounded memory."""
        rows = _CELLS_AT_ONCE // max(len(bank.concepts), 100)
        return np.concatenate([self.trace(answers[part], bank) for part in answers.parts(rows)])

    def levels(self, bank: Bank, memory: Memory, time: float) -> Floats | None:
        """The learner's level on each of the bank's concepts, if the model has such a thing."""
        return None

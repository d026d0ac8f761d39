"""The parts of the models that have traits: parameters for learners and questions, each under a normal prior."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_knowledge_tracer.answers import Flags, Floats, Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.models.traits import QuestionTable
from waypost_knowledge_tracer.training.loop import Objective, Schedule, array, descend, floats, shuffled
from waypost_knowledge_tracer.training.task import Task
from waypost_runtime.errors import check_limit

_BATCHES = 24
_MOST_PARAMETERS = 50_000_000


def check_size(rows: int, width: int) -> None:
    check_limit(rows * width, _MOST_PARAMETERS, "parameters in one of this model's tables")


def pick(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], with a quicker gradient."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


class Traits(nn.Module):
    """Learners' traits, each with its doubt, so that few answers do not make a question look sharper than it is.

    They serve the fit alone and are not published.
    """

    def __init__(self, count: int, width: int, variance: float) -> None:
        super().__init__()
        check_size(count, width)
        self.variance = variance
        self.means = nn.Parameter(torch.zeros(count, width))
        self.log_doubts = nn.Parameter(torch.full((count, width), -0.5))  # of deviations, as shares of the prior's

    def forward(self, rows: Tensor) -> Tensor:
        means = pick(self.means, rows)
        drawn: Tensor = (means + pick(self.log_doubts, rows).exp() * torch.randn_like(means)) * self.variance**0.5
        return drawn

    def penalty(self) -> Tensor:
        return (self.means.square() / 2 + (2 * self.log_doubts).exp() / 2 - self.log_doubts).sum()


class ConceptTraits(nn.Module):
    """A general trait, and one for each concept that the learner has met."""

    def __init__(self, task: Task, general: float, specific: float) -> None:
        super().__init__()
        owners, slots = task.answers.owners(), task.bank.slots(task.answers.questions)
        met, numbers = np.unique(owners[:, None] * (task.bank.known_concepts + 1) + slots + 1, return_inverse=True)
        self._owners, self._met = torch.from_numpy(owners), torch.from_numpy(numbers)
        self.general, self.specific = Traits(owners[-1] + 1, 1, general), Traits(len(met), 1, specific)
        self.variances: Floats = np.array([general, specific])

    def forward(self, rows: Ints) -> Tensor:
        """[rows, slots]"""
        levels: Tensor = self.general(self._owners[rows]) + self.specific(self._met[rows])[..., 0]
        return levels


class QuestionParameters(nn.Module):
    """A question's own, which `deviation` holds near the mean of those of its concepts."""

    def __init__(self, bank: Bank, width: int, deviation: float, start: Tensor | float = 0) -> None:
        super().__init__()
        check_size(bank.known_questions, width)
        owners, concepts = bank.tags(np.arange(bank.known_questions))
        self._concepts, self._offsets = torch.from_numpy(concepts), torch.from_numpy(np.unique(owners, True)[1])
        self._deviation = deviation
        self.overall = nn.Parameter(torch.zeros(width))
        self.shared = nn.Parameter(torch.zeros(bank.known_concepts, width) + start)
        self.own = nn.Parameter(torch.zeros(bank.known_questions, width))

    def table(self) -> Tensor:
        shared = functional.embedding_bag(self._concepts, self.shared + self.overall, self._offsets)
        return shared + self._deviation * self.own

    def forward(self, questions: Tensor) -> Tensor:
        return pick(self.table(), questions)

    def penalty(self) -> Tensor:
        return (self.own.square().sum() + (self.shared / self._deviation).square().sum()) / 2

    def served(self) -> QuestionTable:
        own, shared = (functional.pad(each, (0, 0, 0, 1)) for each in (self.own * self._deviation, self.shared))
        return QuestionTable(array(own), array(shared + self.overall))


class TraitModel(Objective):
    """Fitted to the answers and to the priors of its parts."""

    schedule = Schedule(epochs=8, rate=0.08)

    def __init__(self, task: Task) -> None:
        super().__init__()
        answers = task.answers
        self.task, self.scores = task, floats(answers.correct)
        self.owners, self.questions = torch.from_numpy(answers.owners()), torch.from_numpy(answers.questions)
        self._rows = len(answers)

    @abstractmethod
    def misfit(self, rows: Ints) -> Tensor:
        """The mean negative log likelihood of some rows."""

    @abstractmethod
    def served(self) -> Tracer: ...

    def penalty(self) -> Tensor | float:
        return sum(part.penalty() for part in self.modules() if isinstance(part, Traits | QuestionParameters))

    def loss(self, batch: Ints) -> Tensor:
        return self.misfit(batch) + self.penalty() / self._rows

    def log_loss(self, logits: Tensor, rows: Ints) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, self.scores[rows])

    def fitted(self) -> Iterator[Tracer]:
        self._fit(~self.task.held, self.schedule)
        yield self.served()
        self._fit(np.ones(len(self.scores), bool), Schedule(self.schedule.epochs // 2, self.schedule.rate))
        yield self.served()

    def _fit(self, chosen: Flags, schedule: Schedule) -> None:
        self._rows = int(chosen.sum())
        descend(self, shuffled(chosen.nonzero()[0], max(self._rows // _BATCHES, 256), self.task.random), schedule)

"""Mastery: a read-out of its own, built so that it can only move as a teacher expects.

A right answer closes part of the gap to 1, a wrong one takes a part away, and idle time scales it down. Each of those
parts is a fitted rate between 0 and 1, so the directions hold whatever the data.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from waypost_knowledge_tracer.answers import DAY, Answers, Floats, logit, sigmoid
from waypost_knowledge_tracer.bank import Bank, mean_by_owner
from waypost_knowledge_tracer.lanes import Lanes, Memory
from waypost_knowledge_tracer.models.tracer import Tracer

_STRENGTH_DECAY = 0.97


class Rates(NamedTuple):
    """Unbounded numbers. The defaults serve until a model is trained."""

    start: float = 0.0  # added to the logit at which a concept starts
    transfer: float = 0.7  # how much that start owes to the learner's earlier answers
    gain: float = -1.0  # the logit of the part of the gap that a right answer closes
    gain_by_practice: float = -0.3
    gain_by_hardness: float = 0.5
    loss: float = -1.0  # the logit of the part that a wrong answer takes
    loss_by_practice: float = -0.3
    loss_by_hardness: float = -0.5
    by_breadth: float = -0.5  # on both, by the log of the question's number of concepts
    fading: float = -2.5  # the log of the forgetting curve's power
    lasting: float = 2.0  # the log of its time scale, in days for each right answer


@dataclass
class Standing:
    """Where some learners stand after their answers so far."""

    overall: Floats  # [learners, 2]: decayed sums of surprise and of its variance
    concepts: Floats  # [learners, concepts, 4]: the count of answers, their summed score, the last time, the level then

    @classmethod
    def of_newcomers(cls, learners: int, bank: Bank) -> Self:
        return cls(np.zeros((learners, 2)), np.zeros((learners, len(bank.concepts), 4)))

    @property
    def evidence(self) -> Floats:
        return self.concepts[..., 0]

    @property
    def last_times(self) -> Floats:
        """0 where unknown."""
        return self.concepts[..., 2]

    @property
    def last_levels(self) -> Floats:
        return self.concepts[..., 3]


@dataclass(frozen=True)
class Mastery(Tracer):
    rates: Rates = field(default_factory=Rates)
    easiness: Floats = field(default_factory=lambda: np.zeros(1))  # [concepts + 1]: the logit of a typical question
    hardness: Floats = field(default_factory=lambda: np.zeros(1))  # [questions + 1]: against its concepts' easiness

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        owners = answers.owners()
        standing = Standing.of_newcomers(owners[-1] + 1, bank)
        standing = standing if memory is None else memory.setdefault("standing", standing)
        return self.advance(standing, Answers(owners, answers.questions, answers.correct, answers.times), bank)

    def advance(self, standing: Standing, answers: Answers, bank: Bank) -> Floats:
        """Adds answers, whose learners number the standing's. Returns each row's chance by the mastery before it."""
        if not len(answers):
            return np.empty(0)
        rates, (owners, concepts) = self.rates, bank.tags(answers.questions)
        easiness, hardness = (
            self.easiness.take(concepts, mode="clip"),
            self.hardness.take(answers.questions, mode="clip"),
        )
        seen, scores = answers.seen[:, None], answers.scores

        expected, lanes = sigmoid(mean_by_owner(easiness, owners) - hardness), Lanes(answers.learners)
        overall = standing.overall[lanes.learners]
        added = np.column_stack([scores - expected, expected * (1 - expected)]) * seen
        start = self._start(easiness, lanes.scan(np.where(seen, _STRENGTH_DECAY, 1), added, overall)[owners])
        standing.overall[lanes.learners] = overall

        lanes, seen = Lanes(answers.learners[owners], concepts), seen[owners]
        scores, times, hard = scores[owners], answers.times[owners], hardness[owners]
        states = standing.concepts[lanes.learners, lanes.keys]
        added = np.column_stack([np.ones(len(owners)), scores, np.nan_to_num(times)]) * seen
        count, right, last_times = lanes.scan(np.where(seen, [1.0, 1, 0], 1), added, states[:, :3]).T
        practice, breadth = np.log1p(count), rates.by_breadth * np.log(np.bincount(owners))[owners]
        gain = sigmoid(rates.gain + rates.gain_by_practice * practice + rates.gain_by_hardness * hard + breadth)
        loss = sigmoid(rates.loss + rates.loss_by_practice * practice + rates.loss_by_hardness * hard + breadth)
        retained = self._retained(right, last_times, times)
        # A right answer also restores what had faded. Partial credit falls between the two outcomes.
        kept, added = scores * (1 - gain) + (1 - scores) * (1 - loss) * retained, scores * gain
        kept, added = kept * (count > 0), added + kept * start * (count == 0)
        levels = lanes.scan(np.where(seen, kept[:, None], 1), added[:, None] * seen, states[:, 3:])[:, 0]
        standing.concepts[lanes.learners, lanes.keys] = states
        return sigmoid(mean_by_owner(logit(np.where(count > 0, levels * retained, start)), owners) - hardness)

    def at(self, standing: Standing, time: float) -> Floats:
        """[learners, concepts]: mastery at a time that is not before the standing's answers."""
        count, right, last_times, levels = np.moveaxis(standing.concepts, 2, 0)
        start = self._start(self.easiness.take(np.arange(count.shape[1]), mode="clip"), standing.overall[:, None])
        return np.where(count > 0, levels * self._retained(right, last_times, time), start)

    def _start(self, easiness: Floats, overall: Floats) -> Floats:
        return sigmoid(easiness + self.rates.start + self.rates.transfer * overall[..., 0] / (overall[..., 1] + 1))

    def _retained(self, right: Floats, last_times: Floats, times: Floats | float) -> Floats:
        """A power law, slower after each right answer. Nothing fades where a time is unknown."""
        days = np.where(last_times != 0, np.fmax(times - last_times, 0), 0) / DAY
        return np.asarray((1 + days / (np.exp(self.rates.lasting) * (1 + right))) ** -np.exp(self.rates.fading))

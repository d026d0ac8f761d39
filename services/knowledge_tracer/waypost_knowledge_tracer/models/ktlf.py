"""KTLF: levels on each concept that follow a learning and a forgetting curve from one window of time to the next."""

from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import DAY, Answers, Floats, Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Lanes, Memory
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.models.traits import LEAST_CHANCE, QuestionTable, tag_pattern

_UNTIMED_WINDOW = 20  # answers; with times, a window is a day


def window_gaps(answers: Answers, memory: Memory | None) -> Floats:
    """How many windows each row comes after that of its learner's last answer."""
    seen, lanes = answers.seen[:, None].astype(float), Lanes(answers.learners)
    count = lanes.resume(np.ones_like(seen), seen, memory, "count")[:, 0]
    days = np.nan_to_num(answers.times // DAY)
    last_days = lanes.resume(1 - seen, seen * days[:, None], memory, "day")[:, 0]
    untimed = (count > 0) & (count % _UNTIMED_WINDOW == 0)
    return np.where((days != 0) & (last_days != 0), np.maximum(days - last_days, 0), untimed)


@dataclass
class _Beliefs:
    """On each learner, under each of a few values of alpha."""

    means: Floats  # [learners, alphas, concepts]
    doubts: Floats
    fit: Floats  # [learners, alphas]: the log likelihood of the answers
    practice: Floats  # [learners, concepts], in the current window

    def weights(self, learners: Ints) -> Floats:
        fit = self.fit[learners]
        weights = np.exp(fit - fit.max(1, keepdims=True))
        return np.asarray(weights / weights.sum(1, keepdims=True))


@dataclass(frozen=True)
class Ktlf(Tracer):
    """The score is <U, V> - b. A learner's U, and their balance alpha of the two curves, are refitted by a filter."""

    vectors: QuestionTable  # V, less the question's row of the Q-matrix
    easiness: QuestionTable  # -b
    start: Floats  # [concepts + 1]: the mean of U in a first window
    alphas: Floats  # the values of alpha to weigh up
    most_growth: float  # D
    half_practice: float  # r
    memory_windows: float  # S
    start_variance: float
    step_variance: float
    noise: float

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        owners, gaps = answers.owners(), window_gaps(answers, memory)
        fresh = self._newcomers(owners[-1] + 1)
        beliefs = fresh if memory is None else memory.setdefault("beliefs", fresh)
        pattern = tag_pattern(answers.questions, bank)
        vectors = self.vectors.of(answers.questions, bank) + pattern
        easiness, chances = self.easiness.of(answers.questions, bank), np.empty(len(answers))

        answered = answers.seen.nonzero()[0]
        for step in Lanes(owners[answered]).steps():
            rows = answered[step]
            if len(opening := rows[gaps[rows] > 0]):
                growth, movers = self._growth(beliefs, owners[opening], gaps[opening]), owners[opening]
                beliefs.means[movers] *= growth
                beliefs.doubts[movers] = beliefs.doubts[movers] * growth**2 + self.step_variance
                beliefs.practice[movers] = 0
            learners, vector = owners[rows], vectors[rows, None]
            scores = (beliefs.means[learners] * vector).sum(2) + easiness[rows]
            chances[rows] = (scores * beliefs.weights(learners)).sum(1)
            reach, errors = beliefs.doubts[learners] * vector, answers.correct[rows, None] - scores
            spread = self.noise + (reach * vector).sum(2)
            beliefs.means[learners] += reach * (errors / spread)[..., None]
            beliefs.doubts[learners] -= reach**2 / spread[..., None]
            beliefs.fit[learners] -= (errors**2 / spread + np.log(spread)) / 2
            beliefs.practice[learners] += pattern[rows] > 0

        asked = ~answers.seen
        chances[asked] = (self._forecast(beliefs, owners[asked], gaps[asked]) * vectors[asked]).sum(1)
        chances[asked] += easiness[asked, 0]
        return np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE)

    def levels(self, bank: Bank, memory: Memory, time: float) -> Floats:
        only = np.zeros(1, int)
        gaps = window_gaps(Answers(only, only, np.array([np.nan]), np.array([time])), memory)
        levels: Floats = self._forecast(memory.get("beliefs") or self._newcomers(1), only, gaps)[0]
        return levels.take(np.arange(len(bank.concepts)), mode="clip")

    def _newcomers(self, count: int) -> _Beliefs:
        means = np.tile(self.start.astype(float), (count, len(self.alphas), 1))
        doubts = np.full_like(means, self.start_variance)
        return _Beliefs(means, doubts, np.zeros(means.shape[:2]), np.zeros((count, len(self.start))))

    def _growth(self, beliefs: _Beliefs, learners: Ints, gaps: Floats) -> Floats:
        practice, alphas = beliefs.practice[learners, None], self.alphas[:, None]
        learning = self.most_growth * practice / (practice + self.half_practice)
        return np.asarray(alphas * learning + (1 - alphas) * np.exp(-gaps / self.memory_windows)[:, None, None])

    def _forecast(self, beliefs: _Beliefs, learners: Ints, gaps: Floats) -> Floats:
        growth = np.where(gaps[:, None, None] > 0, self._growth(beliefs, learners, gaps), 1)
        return np.asarray((beliefs.means[learners] * growth * beliefs.weights(learners)[..., None]).sum(1))

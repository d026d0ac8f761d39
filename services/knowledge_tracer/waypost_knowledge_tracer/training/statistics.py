"""What the stored answers say of each question, once the strength of those who met it is set aside."""

from collections.abc import Sequence

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Flags, Floats, Ints, logit, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.features import SITTING_SECONDS, Statistics, pair_key, recent_rows
from waypost_knowledge_tracer.lanes import Lanes

_SWEEPS = 5
_LEAST_PAIR_COUNT = 3


def _sums(codes: Ints, values: Floats | Flags | None, size: int) -> Floats:
    return np.bincount(codes, values, size).astype(np.float32)


def _codes(keys: Ints) -> Ints:
    return np.unique(keys, return_inverse=True)[1]


def _earlier_rows(answers: Answers, keys: Ints) -> Ints:
    """How often the learner met each row's key before, on a coarse scale."""
    ones = np.ones((len(answers), 1), np.float32)
    return (2 * np.log2(1 + Lanes(answers.learners, keys).resume(ones, ones, None, "")[:, 0])).astype(int)


def _random_effects(scores: Floats, effects: Sequence[tuple[Ints, int, float]]) -> tuple[list[Floats], Floats]:
    """A logistic model that adds up effects, each given as codes, their number and their prior variance.

    Returns the effects and each row's logit, after a few rounds of Newton steps.
    """
    logits = np.zeros(len(scores), np.float32)
    values = [np.zeros(size, np.float32) for _, size, _ in effects]
    for _ in range(_SWEEPS):
        for value, (codes, size, variance) in zip(values, effects, strict=True):
            chances = sigmoid(logits)
            slope = _sums(codes, scores - chances, size) - value / variance
            step = np.clip(slope / (_sums(codes, chances * (1 - chances), size) + 1 / variance), -1.5, 1.5)
            value[:] += step
            logits += step[codes]
    return [*values], logits


def fit_statistics(answers: Answers, bank: Bank, topics: Ints) -> Statistics:
    size, questions, scores = bank.known_questions + 1, answers.questions, answers.correct.astype(np.float32)
    kinds = np.unique(bank.slots(np.arange(size)), axis=0, return_inverse=True)[1]  # questions with the same concepts
    learners, episodes = _codes(answers.learners), _codes(answers.learners * size + kinds[questions])
    tries = _earlier_rows(answers, questions)
    effects = [
        (np.zeros_like(questions), 1, 10),
        (kinds[questions], size, 0.5),
        (learners, learners.max() + 1, 0.5),
        (topics[questions], topics.max() + 1, 0.1),
        (questions, size, 0.6),
        (episodes, episodes.max() + 1, 0.4),
        (_earlier_rows(answers, kinds[questions]), 64, 0.1),
    ]
    (level, of_kind, of_learner, of_topic, of_question, of_episode, _), logits = _random_effects(scores, effects)
    easiness = level + of_kind[kinds] + of_topic[topics] + of_question
    chances = sigmoid(logits)
    residuals, weights = scores - chances, chances * (1 - chances)
    strength = of_learner[learners] + of_episode[episodes]
    counts = _sums(questions, None, size)

    def shrunk(values: Floats | Flags, amounts: Floats | Flags | None, prior: float) -> Floats:
        return _sums(questions, values, size) / (_sums(questions, amounts, size) + prior)

    gaps = np.diff(answers.times, prepend=np.nan)
    timed = (answers.places() > 0) & (gaps > 0) & (gaps < SITTING_SECONDS)
    paces = np.log1p(np.where(timed, gaps, 0))
    usual_pace = paces.sum() / max(timed.sum(), 1)
    table = np.column_stack(
        [
            easiness,
            usual_pace + shrunk((paces - usual_pace) * timed, timed, 3),
            logit(scores.mean() + shrunk(scores - scores.mean(), None, 3)),
            level + of_kind[kinds] + of_topic[topics],
            shrunk(residuals * strength, weights * strength**2, 5),  # discrimination
            shrunk(residuals * (tries == 0), weights * (tries == 0), 3),
            shrunk(residuals * (tries > 0), weights * (tries > 0), 3),
            shrunk(tries > 0, None, 3),
            shrunk(strength, None, 3),
            np.log1p(counts),
        ]
    ).astype(np.float32)

    owners, concepts = bank.tags(np.arange(bank.known_questions))
    shares, mean = np.sqrt(counts[owners]), np.average(table, 0, np.sqrt(counts))
    totals = np.column_stack([_sums(concepts, shares * column[owners], bank.known_concepts + 1) for column in table.T])
    of_concepts = (totals + mean) / (_sums(concepts, shares, bank.known_concepts + 1)[:, None] + 1)
    table[-1, :-1] = np.nan
    surprise = scores - sigmoid(easiness[questions])
    pair_keys, pairs = _pairs(answers, surprise, residuals, counts)
    return Statistics(table, of_concepts.astype(np.float32), topics, pair_keys, pairs)


def _pairs(answers: Answers, surprise: Floats, residuals: Floats, counts: Floats) -> tuple[Ints, Floats]:
    recent = recent_rows(answers)
    rows, lags = (recent >= 0).nonzero()
    earlier = recent[rows, lags]
    keys, codes = np.unique(
        pair_key(answers.questions[rows], answers.questions[earlier], len(counts) - 1), return_inverse=True
    )
    size, nearness = len(keys), 1 / (1 + lags)
    met, before = _sums(codes, None, size), surprise[earlier] * nearness
    answered = counts[keys // len(counts)] + 5
    table = np.column_stack(
        [
            _sums(codes, before * residuals[rows], size) / (_sums(codes, before * surprise[earlier], size) + 6),
            _sums(codes, residuals[rows] * nearness, size) / (_sums(codes, nearness, size) + 20),
            np.minimum(met / answered, 1),
            _sums(codes, lags == 0, size) / answered,
        ]
    )
    kept = met >= _LEAST_PAIR_COUNT
    return np.append(keys[kept], len(counts) ** 2), np.vstack([table[kept], np.zeros(4)]).astype(np.float32)

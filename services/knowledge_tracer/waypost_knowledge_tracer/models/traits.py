"""Latent traits. A learner's are not stored: a Kalman filter refits them from the history, an answer at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Lanes, Memory

Response = Callable[[Ints, Floats], tuple[Floats, Floats]]
"""From some rows and the traits that they involve, to each row's value and its slope in each of those traits."""

LEAST_CHANCE = 0.005  # A linear model's score can leave the range of chances.


@dataclass(frozen=True)
class QuestionTable:
    """A question's parameters are the mean of its concepts' plus its own, which a new question lacks."""

    own: Floats  # [questions + 1, any]
    shared: Floats  # [concepts + 1 or 1, the same]

    def of(self, questions: Ints, bank: Bank) -> Floats:
        return self.own.take(questions, axis=0, mode="clip") + bank.concept_means(self.shared, questions)


def tag_pattern(questions: Ints, bank: Bank) -> Floats:
    """Rows of the Q-matrix that add up to 1. New concepts share the last column."""
    owners, concepts = bank.tags(questions)
    pattern = np.zeros((len(questions), bank.known_concepts + 1), np.float32)
    pattern[owners, np.minimum(concepts, bank.known_concepts)] = 1 / np.bincount(owners)[owners]
    return pattern


def refit(
    answers: Answers, traits: Ints, variances: Floats, respond: Response, noise: float, memory: Memory | None
) -> Floats:
    """Each row's chance. `traits` [rows, any] says which traits a row involves; they start at 0 with `variances`.

    A value is the score, give or take the variance `noise`; without noise it is the score's logit.
    """
    owners = answers.owners()
    fresh = np.zeros((owners[-1] + 1, len(variances))), np.tile(variances, (owners[-1] + 1, 1))
    means, doubts = fresh if memory is None else memory.setdefault("traits", fresh)
    chances = np.empty(len(answers))

    def visit(rows: Ints, learn: bool) -> None:
        cells = owners[rows, None], traits[rows]
        mean, doubt = means[cells], doubts[cells]
        value, slopes = respond(rows, mean)
        reach = doubt * slopes
        spread = (reach * slopes).sum(1)
        if noise:
            expected, weight, gain = value, 1 / (noise + spread), 1 / (noise + spread)
        else:
            flatten = 1 / np.sqrt(1 + np.pi / 8 * spread)
            expected = sigmoid(value * flatten)
            information = expected * (1 - expected)
            gain = 1 / (1 + information * spread)
            weight = information * gain
        chances[rows] = expected
        if learn:
            means[cells] = mean + reach * (gain * (answers.correct[rows] - expected))[:, None]
            doubts[cells] = doubt - reach**2 * weight[:, None]

    answered = answers.seen.nonzero()[0]
    for step in Lanes(owners[answered]).steps():
        visit(answered[step], learn=True)
    visit((~answers.seen).nonzero()[0], learn=False)
    return np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE)


def refit_by_concept(
    answers: Answers, bank: Bank, variances: Floats, respond: Response, memory: Memory | None
) -> Floats:
    """As `refit`, for a level on each of a row's slots: the sum of a general trait and the concept's own.

    `variances` holds those two. `respond` gives an empty slot no slope.
    """
    slots = bank.slots(answers.questions)
    traits = np.column_stack([np.zeros(len(slots), int), np.where(slots < 0, -1, slots + 1)])

    def respond_to_traits(rows: Ints, mean: Floats) -> tuple[Floats, Floats]:
        value, slopes = respond(rows, mean[:, :1] + mean[:, 1:])
        return value, np.concatenate([slopes.sum(1, keepdims=True), slopes], 1)

    return refit(answers, traits, variances.repeat([1, len(bank.concepts) + 1]), respond_to_traits, 0, memory)


def concept_levels(bank: Bank, memory: Memory) -> Floats:
    """What `refit_by_concept` has found."""
    means: Floats = memory["traits"][0][0] if "traits" in memory else np.zeros(len(bank.concepts) + 2)
    return means[:1] + means[1:-1]

"""Fits BKT by expectation maximisation, for all concepts at once."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Lanes
from waypost_knowledge_tracer.models.bkt import Bkt
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.task import Task

_START = np.array([0.5, 0.15, 0.3, 0.12])
_PRIOR_ANSWERS = 2
_ROUNDS, _TOLERANCE = 40, 2e-5


def _improved(rates: Floats, answers: Answers, bank: Bank) -> Floats:
    owners, concepts = bank.tags(answers.questions)
    lanes, scores = Lanes(answers.learners[owners], concepts), answers.correct[owners]
    steps, first = list(lanes.steps()), np.zeros(len(concepts))
    first[lanes.first_rows] = 1
    earlier = np.concatenate([steps[0][:0], *(before[: len(rows)] for before, rows in pairwise(steps))])
    later = np.concatenate(steps)[len(lanes) :]
    misfit = np.inf
    for _ in range(_ROUNDS):
        before, known = Bkt(rates).beliefs(lanes, concepts, scores, None)
        # Nothing is forgotten, so a concept that is known at one answer is known at the next.
        carried = np.ones(len(known))
        carried[later] = np.minimum(known[earlier] / before[later], 1)
        for step in range(len(steps) - 1, 0, -1):
            rows = steps[step]
            known[steps[step - 1][: len(rows)]] = known[rows] * carried[rows]
        unknown, gained, could_gain = 1 - known, np.zeros(len(known)), np.zeros(len(known))
        gained[later], could_gain[later] = known[later] - known[earlier], unknown[earlier]
        counts = [
            (known * first, first),
            (gained, could_gain),
            (unknown * scores, unknown),
            (known * (1 - scores), known),
        ]
        hits, tries = np.array(
            [[np.bincount(concepts, each, len(rates)) for each in pair] for pair in counts]
        ).T.swapaxes(0, 1)
        _, _, guess, slip = rates[concepts].T
        last, misfit = misfit, np.square(before * (1 - slip) + (1 - before) * guess - scores).mean()
        pooled = (hits.sum(0) + _START) / (tries.sum(0) + 1)
        rates = np.clip((hits + _PRIOR_ANSWERS * pooled) / (tries + _PRIOR_ANSWERS), 1e-4, 1 - 1e-4)
        rates[:, 3] = np.minimum(rates[:, 3], 1 - rates[:, 2])  # Knowing must not make a right answer less likely.
        if abs(last - misfit) < _TOLERANCE * misfit:
            break
    return rates


def bkt(task: Task) -> Iterator[Tracer]:
    rates = np.tile(_START, (task.bank.known_concepts + 1, 1))
    for answers in (task.answers[~task.held], task.answers):
        rates = _improved(rates, answers, task.bank)
        yield Bkt(rates)

"""Fits the rates of the mastery read-out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from waypost_knowledge_tracer.answers import Answers, Floats, logit
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.mastery import Mastery, Rates
from waypost_knowledge_tracer.training.task import Task

_SAMPLE_ROWS, _LONGEST = 40_000, 400
_PRIOR_ANSWERS = 10
_PULL = 0.5  # towards the starting rates, which decide what the data does not
_STEPS = 6


def _with_difficulties(answers: Answers, bank: Bank) -> Mastery:
    owners, concepts = bank.tags(answers.questions)

    def shrunk(codes: np.ndarray, scores: Floats, prior: Floats | float, size: int) -> Floats:
        total = np.bincount(codes, scores, size) + _PRIOR_ANSWERS * prior
        return total / (np.bincount(codes, minlength=size) + _PRIOR_ANSWERS)

    overall = (answers.correct.sum() + 1) / (len(answers) + 2)
    easiness = logit(shrunk(concepts, answers.correct[owners], overall, bank.known_concepts + 1))
    typical = bank.concept_means(easiness, np.arange(bank.known_questions + 1))
    own = shrunk(answers.questions, answers.correct, 1 / (1 + np.exp(-typical)), len(typical))
    return Mastery(easiness=easiness, hardness=typical - logit(own))


def mastery(task: Task) -> Iterator[Mastery]:
    answers, bank = task.answers, task.bank
    rest = answers[~task.held]
    model = _with_difficulties(rest, bank)
    sample = rest[rest.places() < _LONGEST]
    sample = sample[sample.dealt(len(sample) // _SAMPLE_ROWS + 1, task.random) == 0]
    start = np.array(Rates())

    def misfit(values: Floats) -> Floats:
        errors = replace(model, rates=Rates(*values)).trace(sample, bank) - sample.correct
        return np.concatenate([errors, _PULL * (values - start)])

    rates = Rates(*least_squares(misfit, start, max_nfev=_STEPS).x.tolist())
    yield replace(model, rates=rates)
    yield replace(_with_difficulties(answers, bank), rates=rates)

"""Fits KTLF's levels, question vectors and curves together."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from waypost_knowledge_tracer.answers import Ints, run_starts
from waypost_knowledge_tracer.models.ktlf import Ktlf, window_gaps
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.factors import SCORE_NOISE, OrderedVectors, squared_misfit
from waypost_knowledge_tracer.training.loop import Schedule, array, floats
from waypost_knowledge_tracer.training.parameters import QuestionParameters, TraitModel, check_size, pick
from waypost_knowledge_tracer.training.task import Task

_START_VARIANCE, _STEP_VARIANCE = 0.03, 0.004
_ALPHA_QUANTILES = torch.tensor([0.1, 0.5, 0.9])


class _Ktlf(TraitModel):
    schedule = Schedule(epochs=6, rate=0.03)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        answers, width = task.answers, task.bank.known_concepts + 1
        gaps, first = window_gaps(answers, None), answers.places() == 0
        windows = (first | (gaps > 0)).cumsum() - 1
        starts = run_starts(windows)
        check_size(len(starts), width)
        self.vectors, self.easiness = OrderedVectors(task.bank), QuestionParameters(task.bank, 1, 0.16)
        self._windows, self._gaps = torch.from_numpy(windows), floats(gaps[starts, None])
        self._first, self._learners = torch.from_numpy(first[starts, None]), self.owners[starts]
        self._variances = torch.where(self._first, _START_VARIANCE, _STEP_VARIANCE)
        self._practice = torch.zeros(len(starts), width)  # in the window before
        owners, concepts = task.bank.tags(answers.questions)
        np.add.at(self._practice.numpy(), ((windows[owners] + 1) % len(starts), concepts), 1)

        self.levels = nn.Parameter(torch.zeros(len(starts), width))
        self.start = nn.Parameter(torch.zeros(width))
        self.alphas = nn.Parameter(torch.zeros(int(self.owners[-1]) + 1, 1))
        self.common_alpha = nn.Parameter(torch.tensor(-2.0))
        self.log_curves = nn.Parameter(torch.tensor([2.0, 6, 20]).log())  # D, r and S

    def misfit(self, rows: Ints) -> Tensor:
        vectors, disorder = self.vectors(self.questions[rows])
        values = (pick(self.levels, self._windows[rows]) * vectors).sum(1) + self.easiness(self.questions[rows])[:, 0]
        misfit: Tensor = squared_misfit(values, self.scores[rows]) + disorder
        return misfit

    def penalty(self) -> Tensor:
        most_growth, half_practice, memory_windows = self.log_curves.exp()
        alphas = pick((self.common_alpha + self.alphas).sigmoid(), self._learners)
        learning = most_growth * self._practice / (self._practice + half_practice)
        growth = alphas * learning + (1 - alphas) * (-self._gaps / memory_windows).exp()
        expected = torch.where(self._first, self.start, self.levels.roll(1, 0) * growth)
        drift = ((self.levels - expected).square() / self._variances).sum()
        return super().penalty() + (drift + self.alphas.square().sum()) / 2

    def served(self) -> Tracer:
        alphas = (self.common_alpha + self.alphas.quantile(_ALPHA_QUANTILES)).sigmoid()
        most_growth, half_practice, memory_windows = self.log_curves.exp().tolist()
        tables = self.vectors.departures.served(), self.easiness.served(), array(self.start), array(alphas)
        return Ktlf(*tables, most_growth, half_practice, memory_windows, _START_VARIANCE, _STEP_VARIANCE, SCORE_NOISE)


def ktlf(task: Task) -> Iterator[Tracer]:
    return _Ktlf(task).fitted()

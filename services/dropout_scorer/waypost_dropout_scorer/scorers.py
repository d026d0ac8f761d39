"""Turns enrolments at their cut-offs into scores: by a model or, until there is one, by a rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import grpc
import numpy as np

from waypost_dropout_scorer.cohorts import Cohorts
from waypost_dropout_scorer.features import Features, Moments, features
from waypost_dropout_scorer.learner_vectors import learner_vectors
from waypost_dropout_scorer.ledger import LAPSED_DAYS, Flags, Floats, Ledger
from waypost_dropout_scorer.model import AT_RISK, Model, Task
from waypost_dropout_scorer.reasons import Explainer, Reason
from waypost_dropout_scorer.wordings import recency

RULE = f"No visit for {LAPSED_DAYS} days"
_DAYS_OF_LEEWAY = 3
_NEARLY_ALL = 0.95


def days_silent(known: Features) -> Floats:
    """Since the last visit or, without one, since enrolling."""
    return np.nan_to_num(np.fmin(known["recency.days"], known["recency.days_without_start"]))


@dataclass(frozen=True)
class Scores:
    features: Features
    risk: Floats  # A model's probabilities, or the rule's days of silence.
    effects: Floats


class Verdict(NamedTuple):
    probability: float | None
    at_risk: bool
    reasons: list[Reason]
    caveat: str


class RuleScorer:
    version = ""
    prediction = f"Nothing is predicted. The rule is: {RULE.lower()}"

    def score(self, ledger: Ledger, cohorts: Cohorts, moments: Moments) -> Scores:
        known = features(ledger, cohorts, moments, [])
        return Scores(known, days_silent(known), np.zeros((len(moments), 0)))

    def verdicts(self, scores: Scores) -> Iterator[Verdict]:
        figures = scores.features.of(["recency.days", "recency.days_without_start"]).tolist()
        for days, silence in zip(scores.risk.tolist(), figures, strict=True):
            yield Verdict(None, days >= LAPSED_DAYS, [Reason(recency(*silence), "recency", 0)], "")


class ModelScorer:
    def __init__(self, channel: grpc.Channel, version: str, model: Model) -> None:
        self.version = version
        self.prediction = model.card.task.prediction
        self._channel = channel
        self._model = model
        self._task = model.card.task
        self._explainer = Explainer(model.card)

    def score(self, ledger: Ledger, cohorts: Cohorts, moments: Moments) -> Scores:
        known = features(ledger, cohorts, moments, self._task.activities)
        if self._task.pal_version:
            known = known.beside(learner_vectors(self._channel, self._task.pal_version, ledger, moments))
        return Scores(known, *self._model.score(known))

    def verdicts(self, scores: Scores) -> Iterator[Verdict]:
        reasons = self._explainer.reasons(scores.features, scores.risk, scores.effects)
        at_risk = scores.risk >= AT_RISK
        caveats = _caveats(self._task, scores.features, at_risk)
        return map(Verdict, scores.risk.tolist(), at_risk.tolist(), reasons, caveats)


def _caveats(task: Task, known: Features, at_risk: Flags) -> list[str]:
    first, last = task.course_days
    day = known["calendar.course_day"]
    if task.silent_days is None:
        doubtful = (day < first - _DAYS_OF_LEEWAY) | (day > last + _DAYS_OF_LEEWAY)
        days = f"day {first + 1}" if first == last else f"days {first + 1} to {last + 1}"
        doubt = f"The model's outcomes are all from {days} of a course, so it may be off on this day"
    else:
        doubtful = known["calendar.days_left"] < task.silent_days
        doubt = "The course is over or nearly so, and silence need not mean dropping out"
    done = at_risk & (known["progress.of_furthest"] >= _NEARLY_ALL) & ~(known["progress.share"] < _NEARLY_ALL)
    deserted = known["cohort.active_share"] == 0
    wordings = [
        "",
        doubt,
        "They have got about as far as anyone, so silence may mean that they are done",
        "Nobody came to the course in the week before, so events may be missing",
    ]
    return [wordings[number] for number in np.where(deserted, 3, np.where(done, 2, doubtful)).tolist()]


Scorer = RuleScorer | ModelScorer

"""Validates a classifier on learners it has not seen, calibrates it there, and then fits it to everyone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from waypost_dropout_scorer.ledger import LAPSED_DAYS, Flags, Floats, Ints
from waypost_dropout_scorer.model import Card, Model, logistic, topic_of, topics_of
from waypost_dropout_scorer.networks import compressed
from waypost_dropout_scorer.training.classifiers import Classifier, Sample
from waypost_dropout_scorer.training.examples import Examples
from waypost_runtime.errors import failed_precondition

FOLDS = 5
_ENOUGH_TO_VALIDATE = 10_000


@dataclass(frozen=True)
class Validation:
    classifier: Classifier
    examples: Examples
    inputs: list[str]
    rounds: int
    slope: float
    intercept: float
    chances: Floats  # Calibrated and out of fold; NaN in the folds that were not needed.

    @property
    def checked(self) -> Flags:
        return ~np.isnan(self.chances)

    def fit(self) -> Model:
        sample = _sample(self.examples, self.inputs)
        network, _ = self.classifier(sample, self.rounds, _topic_of_input(self.inputs))
        recent = self.examples.features["recency.days"] < LAPSED_DAYS
        recent |= not recent.any()
        values = compressed(sample.values)
        usual, dropping, staying = (_means(values[chosen]) for chosen in (recent, sample.dropped, ~sample.dropped))
        card = Card(
            task=self.examples.task,
            inputs=self.inputs,
            slope=self.slope,
            intercept=self.intercept,
            typical=network.contributions(sample.values[recent])[:, :-1].mean(0).tolist(),
            norms=dict(zip(self.inputs, zip(usual, np.where(dropping > staying, 1, -1), strict=True), strict=True)),
        )
        return Model(card, network)


def folds_of(examples: Examples) -> Ints:
    """By learner, with those who ever dropped out spread evenly, so that no fold lacks either outcome."""
    learners, learner = np.unique(examples.labels.learner, return_inverse=True)
    dropped = np.bincount(learner, examples.labels.dropped) / np.bincount(learner)
    fold = np.empty(len(learners), np.int64)
    fold[np.argsort(dropped, kind="stable")] = np.arange(len(learners)) % FOLDS
    return fold[learner]


def validate(classifier: Classifier, examples: Examples, names: Sequence[str], folds: Ints) -> Validation:
    values = np.nan_to_num(examples.features.of(names), nan=-1e30)
    inputs = [name for name, varies in zip(names, np.ptp(values, axis=0) > 0, strict=True) if varies]
    if not inputs:
        raise failed_precondition("every labelled learner did exactly the same, so there is nothing to learn from")
    sample, log_odds, rounds = _sample(examples, inputs), np.full(len(folds), np.nan), []
    for fold in np.unique(folds):
        train, check = (Sample(*(column[chosen] for column in sample)) for chosen in (folds != fold, folds == fold))
        network, needed = classifier(train, check, _topic_of_input(inputs))
        log_odds[folds == fold] = network.contributions(check.values).sum(1)
        rounds.append(needed)
        if (folds <= fold).sum() >= _ENOUGH_TO_VALIDATE:
            break
    checked = ~np.isnan(log_odds)
    platt = LogisticRegression().fit(log_odds[checked, None], sample.dropped[checked], sample.weight[checked])
    slope, intercept = float(platt.coef_[0, 0]), float(platt.intercept_[0])
    log_odds[checked] = logistic(log_odds[checked] * slope + intercept)
    return Validation(classifier, examples, inputs, round(float(np.mean(rounds))), slope, intercept, log_odds)


def _means(values: Floats) -> Floats:
    """Of each column's known values; 0 if it has none."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(0), 1))


def _sample(examples: Examples, inputs: list[str]) -> Sample:
    """The lightest example weighs 1, so the classifiers' penalties mean the same with or without sampling."""
    labels = examples.labels
    return Sample(examples.features.of(inputs), labels.dropped, labels.weight / labels.weight.min())


def _topic_of_input(inputs: list[str]) -> Ints:
    topics = topics_of(inputs)
    return np.array([topics.index(topic_of(name)) for name in inputs])

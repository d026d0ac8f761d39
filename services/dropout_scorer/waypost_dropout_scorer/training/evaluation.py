"""The paper's Table IX, beside what a teacher would do without a model."""

from collections.abc import Iterator, Mapping

import numpy as np

from waypost_dropout_scorer.learner_vectors import TOPIC
from waypost_dropout_scorer.ledger import DAY, LAPSED_DAYS, Floats
from waypost_dropout_scorer.scorers import RULE, days_silent
from waypost_dropout_scorer.training.classifiers import Classifier
from waypost_dropout_scorer.training.examples import Examples, Study, date_of, shortage
from waypost_dropout_scorer.training.fitting import folds_of, validate
from waypost_dropout_scorer.training.metrics import auc, calibration_error, ranking_metrics
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

Row = dict[str, str | float | None]

_TEST_SHARE = 0.25
_FEWEST_TO_TRAIN, _FEWEST_TO_TEST = 20, 5


def evaluate(study: Study, classifiers: Mapping[str, Classifier]) -> Iterator[Row]:
    """With PAL, every row uses only the cut-offs after its training, so that the rows compare."""
    found = study.with_pal()
    train, test = _split(found[1] if found else study.examples)
    silence = days_silent(test.features)
    yield _row(RULE.lower(), "", test, (silence >= LAPSED_DAYS).astype(float))
    yield _row("days since the last visit", "", test, silence)

    names, activity = train.features.names, study.examples.features.names
    choices = {"activity": activity}
    if found:
        choices = {"pal": [name for name in names if name.startswith(TOPIC)], "activity": activity, "both": names}
    for model, classifier in classifiers.items():
        for choice, inputs in choices.items():
            chances, _ = validate(classifier, train, inputs, folds_of(train)).fit().score(test.features)
            yield _row(model, choice, test, chances) | {"calibration_error": calibration_error(test.labels, chances)}


def _split(examples: Examples) -> tuple[Examples, Examples]:
    """Derived labels are tested on later days, as in use. Outcomes may share one cut-off, so they split by learner."""
    if days := examples.task.silent_days:
        as_of = examples.labels.moments.as_of
        first = int(np.quantile(as_of, 1 - _TEST_SHARE, method="lower"))
        train, test = examples[as_of + days * DAY <= first], examples[as_of >= first]
        if _enough(train, test):
            _describe(train, test, f"with cut-offs from {date_of(first):%F}")
            return train, test
    held_out = folds_of(examples) == 0
    train, test = examples[~held_out], examples[held_out]
    if not _enough(train, test):
        raise failed_precondition("there are too few learners to hold some out for a test")
    _describe(train, test, "of other learners")
    return train, test


def _enough(train: Examples, test: Examples) -> bool:
    return not (shortage(train.labels, _FEWEST_TO_TRAIN) or shortage(test.labels, _FEWEST_TO_TEST))


def _describe(train: Examples, test: Examples, which: str) -> None:
    rate = np.average(test.labels.dropped, weights=test.labels.weight)
    tell(f"Predicting: {train.task.prediction}")
    tell(f"Training on {len(train.labels):,} labels; testing on {len(test.labels):,} {which}, {rate:.1%} dropouts")


def _row(model: str, inputs: str, test: Examples, scores: Floats) -> Row:
    recent = test.features["recency.days"] < LAPSED_DAYS
    return {
        "model": model,
        "inputs": inputs or None,
        **ranking_metrics(test.labels, scores),
        "auc_recent": auc(test.labels[recent], scores[recent]),
        "calibration_error": None,
    }

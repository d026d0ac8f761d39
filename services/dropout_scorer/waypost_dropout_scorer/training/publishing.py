from datetime import datetime

import numpy as np

from waypost_dropout_scorer.model import FAMILY, FORMAT_VERSION
from waypost_dropout_scorer.options import LabelSource
from waypost_dropout_scorer.training.classifiers import Classifier, classifier_named
from waypost_dropout_scorer.training.examples import Study, date_of
from waypost_dropout_scorer.training.fitting import Validation, folds_of, validate
from waypost_dropout_scorer.training.metrics import calibration_error, ranking_metrics, surely_better
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition
from waypost_runtime.node import Node

_TOO_GOOD = 0.995


def train_and_publish(node: Node, name: str, until: datetime | None, source: LabelSource, days: int) -> str:
    """Nothing is written before the model is whole and has passed validation. Returns its version."""
    classifier = classifier_named(name)
    study = Study(node.channel, source, days, until)
    task, labels = study.examples.task, study.examples.labels
    rate = float(np.average(labels.dropped, weights=labels.weight))
    origin = "outcomes" if task.silent_days is None else "derived labels"
    tell(f"Training on {len(labels):,} {origin}, {rate:.0%} of them dropouts. It will predict: {task.prediction}")

    best = _better_validation(study, classifier)
    labels, chances = best.examples.labels[best.checked], best.chances[best.checked]
    metrics = ranking_metrics(labels, chances) | {"calibration_error": calibration_error(labels, chances)}
    guess = np.full(len(labels), np.average(labels.dropped, weights=labels.weight))
    if best.slope <= 0 or not surely_better(labels, chances, guess):
        raise failed_precondition(
            "on held-out learners the model does no better than giving everyone the same risk, so it is not published"
        )
    tell(f"On held-out learners: AUC {metrics['auc']:.3f}, calibration error {metrics['calibration_error']:.3f}")
    if task.silent_days is None and metrics["auc"] > _TOO_GOOD:
        tell("That is too good to be likely. Check that each outcome's `time` is its cut-off, before the dropping out.")

    model = best.fit()
    task = model.card.task
    facts = ModelFacts(
        name=name,
        format_version=FORMAT_VERSION,
        settings=task.model_dump(mode="json") | {"rounds": best.rounds, "examples": len(best.examples.labels)},
        metrics=metrics,
        data_end=date_of(best.examples.known_at),
        builds_on=[task.pal_version] if task.pal_version else [],
    )
    return Registry(node.home).publish(FAMILY, facts, model.save).version


def _better_validation(study: Study, classifier: Classifier) -> Validation:
    """With PAL's vectors only if they help on the same held-out examples."""
    folds = folds_of(study.examples)
    plain = validate(classifier, study.examples, study.examples.features.names, folds)
    if (found := study.with_pal()) is None:
        return plain
    later, examples = found
    both = validate(classifier, examples, examples.features.names, folds[later])
    shared = both.checked & plain.checked[later]
    helps = surely_better(examples.labels[shared], both.chances[shared], plain.chances[later][shared])
    verdict = (
        "help on held-out learners, and are used" if helps else "do not help on held-out learners, and are left out"
    )
    tell(f"The vectors of {examples.task.pal_version} {verdict}")
    return both if helps else plain

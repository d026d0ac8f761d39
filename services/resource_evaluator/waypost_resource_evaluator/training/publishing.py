from datetime import UTC, datetime

import numpy as np
from scipy.stats import permutation_test

from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_resource_evaluator.encodings import Encoder, Floats
from waypost_resource_evaluator.model import (
    FAMILY,
    FOLDS,
    FORMAT_VERSION,
    Card,
    Model,
    Predictor,
    Reliability,
    folds_of,
    inputs_of,
)
from waypost_resource_evaluator.rates import QUARTILES
from waypost_resource_evaluator.training.examples import Examples, Ints, Study
from waypost_resource_evaluator.training.tuning import Parameters, boost, scores, tune
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition, invalid_argument
from waypost_runtime.node import Node

_SIGNIFICANCE = 0.01


def train_and_publish(node: Node, name: str | None, until: datetime | None, trials: int) -> str:
    """Nothing is written before every measure's model is whole. Returns the version."""
    if name not in (None, "pal", "text"):
        raise invalid_argument(f"there is no model {name!r}; choose pal or text")
    study = Study(node.channel, until)
    encoder: Encoder = "pal" if name == "pal" or (name is None and study.has_pal()) else "text"
    if name is None and encoder == "text":
        tell("No PAL is published, so text vectors stand in for its encodings")
    predictors, reliabilities, settings, metrics = {}, {}, {}, dict[str, float]()
    for measure in study.labelled:
        if (examples := study.examples(measure, encoder)) is None:
            continue
        axes = examples.axes
        tuned = tune(inputs_of(examples.vectors, axes, examples.facts), examples.quartiles, trials)
        predictors[measure], reliability = _cross_fit(examples, axes, tuned.parameters)
        reliabilities[measure], settings[str(measure)] = reliability, tuned.parameters
        metrics |= {f"{measure}_{name}": score for name, score in scores(tuned.observed, tuned.predicted).items()}
        doubt = "" if reliability.beats_chance else ", which is no better than chance"
        tell(f"{measure}: macro-F1 {reliability.macro_f1:.2f} on {reliability.resources:,} held-out resources{doubt}")
    if not predictors:
        raise failed_precondition("too few resources have an encoding; import the videos' titles or descriptions")
    model = Model(
        Card(encoder=encoder, encoder_version=study.versions[encoder], reliabilities=reliabilities), predictors
    )
    facts = ModelFacts(
        name=encoder,
        format_version=FORMAT_VERSION,
        settings=settings,
        metrics=metrics,
        data_end=until or datetime.now(UTC),
        builds_on=[model.card.encoder_version],
    )
    return Registry(node.home).publish(FAMILY, facts, model.save).version


def _cross_fit(examples: Examples, axes: Floats, parameters: Parameters) -> tuple[Predictor, Reliability]:
    inputs, folds, observed = (
        inputs_of(examples.vectors, axes, examples.facts),
        folds_of(examples.ids),
        examples.quartiles,
    )
    predictor = Predictor(axes, [boost(inputs[folds != n], observed[folds != n], parameters) for n in range(FOLDS)])
    weights = predictor.weights(examples.ids, examples.vectors, examples.facts)
    macro_f1 = scores(observed, weights.argmax(1))["macro_f1"]
    beats_chance = _goes_with(weights @ np.arange(QUARTILES), observed)
    return predictor, Reliability(resources=len(observed), macro_f1=macro_f1, beats_chance=beats_chance)


def _goes_with(expected: Floats, observed: Ints) -> bool:
    test = permutation_test(
        (expected,),
        lambda shuffled: shuffled @ observed,
        permutation_type="pairings",
        alternative="greater",
        n_resamples=999,
        rng=0,
    )
    return bool(test.pvalue < _SIGNIFICANCE)

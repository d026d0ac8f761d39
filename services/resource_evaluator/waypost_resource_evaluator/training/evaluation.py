"""The paper's Table VI, beside chance and beside text vectors alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from waypost_resource_evaluator.encodings import Encoder
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.model import inputs_of
from waypost_resource_evaluator.training.examples import Examples, Ints, Study
from waypost_resource_evaluator.training.tuning import scores, tune
from waypost_runtime.console import tell


class Result(NamedTuple):
    """The test parts of all splits together."""

    measure: Measure
    inputs: str
    resources: int
    observed: Ints
    predicted: Ints

    @property
    def row(self) -> dict[str, str | float]:
        sizes = {"resources": self.resources, "tested": len(self.observed)}
        return {"measure": str(self.measure), "inputs": self.inputs, **sizes, **scores(self.observed, self.predicted)}

    @property
    def chance(self) -> dict[str, str | float]:
        """What guessing each quartile as often as it occurs gives on average."""
        shares = np.unique(self.observed, return_counts=True)[1] / len(self.observed)
        macro = dict.fromkeys(("precision", "recall", "macro_f1"), 1 / len(shares))
        return {**self.row, "inputs": "chance", "accuracy": float(shares @ shares), **macro}


def evaluate(study: Study, trials: int, splits: int) -> Iterator[list[Result]]:
    """For each measure, a result for each choice of inputs. The last is the one that `train` uses."""
    encoders: list[Encoder] = ["text", "pal"] if study.has_pal() else ["text"]
    if "pal" not in encoders:
        tell("No PAL is published, so its rows are left out; `waypost train pal` makes one")
    for measure in study.labelled:
        found = [(encoder, each) for encoder in encoders if (each := study.examples(measure, encoder))]
        choices: list[tuple[str, Examples]] = [(name, each._replace(facts=each.facts[:, :0])) for name, each in found]
        choices += [(f"{encoder}, length and place", examples) for encoder, examples in found[-1:]]
        if choices:
            yield [_result(measure, name, examples, trials, splits) for name, examples in choices]


def _result(measure: Measure, name: str, examples: Examples, trials: int, splits: int) -> Result:
    inputs = inputs_of(examples.vectors, examples.axes, examples.facts)
    _, observed, predicted = zip(
        *(tune(inputs, examples.quartiles, trials, seed) for seed in range(splits)), strict=True
    )
    return Result(measure, name, len(examples.ids), np.concatenate(observed), np.concatenate(predicted))

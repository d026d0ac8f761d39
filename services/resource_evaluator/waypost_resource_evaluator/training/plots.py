"""Predicted against observed quartiles, after the paper's Figure 5."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from waypost_resource_evaluator.rates import QUARTILES
from waypost_resource_evaluator.training.evaluation import Result
from waypost_runtime.errors import invalid_argument


def check_target(path: Path) -> None:
    """So that a mistyped name fails before the search, not after it."""
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise invalid_argument(f"{path}: a plot's name must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise invalid_argument(f"{path}: there is no folder {path.parent}")


def plot(results: Sequence[Result], path: Path) -> None:
    figure = Figure(figsize=(9, 3.8 * len(results)), layout="constrained")
    quartiles = np.arange(1, QUARTILES + 1)
    for result, (bars, grid) in zip(results, figure.subplots(len(results), 2, squeeze=False), strict=True):
        counts = np.zeros((QUARTILES, QUARTILES), int)
        np.add.at(counts, (result.predicted, result.observed), 1)
        bars.bar(quartiles - 0.2, counts.sum(0), 0.4, label="observed")
        bars.bar(quartiles + 0.2, counts.sum(1), 0.4, label="predicted")
        bars.set(title=result.measure.replace("_", " ").capitalize(), xticks=quartiles, ylabel="held-out resources")
        bars.set(xlabel="quartile (1 is lowest)", ylim=(0, 1.2 * max(*counts.sum(0), *counts.sum(1))))
        bars.legend(ncols=2)
        grid.pcolormesh(quartiles, quartiles, counts, cmap="Blues", vmin=0, vmax=1.6 * counts.max())
        for (predicted, observed), count in np.ndenumerate(counts):
            grid.text(observed + 1, predicted + 1, count, ha="center", va="center")
        grid.set(
            title=f"From {result.inputs}", xlabel="observed", ylabel="predicted", xticks=quartiles, yticks=quartiles
        )
    figure.savefig(path)

"""A study's figures as pictures."""

from pathlib import Path
from typing import Any

import polars as pl
from matplotlib import rc_context, style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from waypost_pal.training.protocols import PROTOCOLS

_COLOURS = ("#8a9299", "#d3a04e", "#5b9e78", "#c4684f", "#9377b3", "#7fadcc", "#27587d")
_LOOK: Any = {"axes.spines.top": False, "axes.spines.right": False, "savefig.dpi": 130, "text.parse_math": False}


@style.context("default")
@rc_context(_LOOK)
def plot_figures(runs: pl.DataFrame, title: str, path: Path) -> None:
    """A bar for each model's mean, and a dot for each seed."""
    figure = Figure((11, 1.8 + 0.4 * runs["model"].n_unique()), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (protocol, heading) in zip(panels, PROTOCOLS.items(), strict=True):
        own = runs.filter(protocol=protocol)
        means = own.group_by("model", maintain_order=True).agg(pl.mean("ndcg_10"))
        bars = axes.barh(means["model"].to_list(), means["ndcg_10"], 0.6, color="#b5d0e2")
        axes.bar_label(bars, fmt="%.3f", padding=14)
        axes.scatter(own["ndcg_10"], own["model"].to_list(), 9, _COLOURS[-1], zorder=3)
        axes.set(title=heading, xlabel="NDCG@10", xlim=(0, 1.12), xticks=[0, 0.25, 0.5, 0.75, 1])
    panels[0].invert_yaxis()
    figure.savefig(path)


@style.context("default")
@rc_context(_LOOK)
def plot_curves(curves: pl.DataFrame, title: str, path: Path) -> None:
    """A line for each model's mean over the seeds, inside a band from the least to the greatest."""
    figure = Figure((11, 4.5), layout="constrained")
    figure.suptitle(title)
    labels = {"loss": "Training loss", "validation_ndcg_10": "Validation NDCG@10, whole catalogue"}
    models = curves.partition_by("model")
    for axes, (column, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for own, colour in zip(models, _COLOURS[-len(models) :], strict=True):
            # Seeds stop at different epochs, and a mean over fewer of them would jump.
            shared = own.filter(pl.len().over("epoch") == pl.n_unique("seed"))
            summary = shared.group_by("epoch", maintain_order=True)
            epochs = summary.agg(mean=pl.mean(column), low=pl.min(column), high=pl.max(column))
            axes.plot(epochs["epoch"], epochs["mean"], ".-", color=colour, label=own["model"][0])
            axes.fill_between(epochs["epoch"], epochs["low"], epochs["high"], color=colour, alpha=0.15, linewidth=0)
        axes.set(title=label, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[0].legend(frameon=False)
    figure.savefig(path)

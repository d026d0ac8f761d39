"""A study's runs as tables and plots."""

from pathlib import Path

import numpy as np
import polars as pl

from waypost_pal.histories import Floats
from waypost_pal.studies.plots import plot_curves, plot_figures
from waypost_pal.studies.runs import Study
from waypost_pal.training.protocols import PROTOCOLS, gains, table_figures
from waypost_runtime.console import tell
from waypost_tables.options import Output
from waypost_tables.writing import write_rows

_CURVES = {"model": str, "seed": int, "epoch": int, "loss": float, "validation_ndcg_10": float}


def report(study: Study, reference: str, stem: Path, output: Output) -> None:
    """Prints the means over the seeds, and writes files whose names begin with `stem`."""
    runs, curves = _runs(study), _curves(study)
    summary = _summary(runs).join(_gains(study, reference), on=["protocol", "model"], maintain_order="left")
    rounded = pl.selectors.float().round(4)
    write_rows([summary.with_columns(rounded)], output)
    for suffix, table in {"": summary, "-runs": runs, "-curves": curves}.items():
        write_rows([table.with_columns(rounded)], Output.csv, Path(f"{stem}{suffix}.csv"))
    plot_figures(runs, f"Predicting {study.split.description}", Path(f"{stem}.png"))
    Path(f"{stem}-curves.png").unlink(missing_ok=True)  # An earlier run's would not match these tables.
    if curves.height:
        plot_curves(curves, "Training, until the validation views stop improving", Path(f"{stem}-curves.png"))
    tell(f"gain: NDCG@10 over {reference}; margin: its 95% interval over learners. Tables and plots: {stem}*")


def _runs(study: Study) -> pl.DataFrame:
    possible = 1 - study.split.impossible_share
    return pl.DataFrame(
        {"protocol": protocol, "model": run.model, "seed": run.seed}
        | {name: figure * possible for name, figure in table_figures(run.ranks[protocol]).items()}
        | {"train_s": round(run.seconds, 1)}
        for protocol in PROTOCOLS
        for run in study.runs
    )


def _curves(study: Study) -> pl.DataFrame:
    rows = [(run.model, run.seed, epoch, *point) for run in study.runs for epoch, point in enumerate(run.curve, 1)]
    return pl.DataFrame(rows, _CURVES, orient="row")


def _summary(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.group_by("protocol", "model", maintain_order=True).agg(
        pl.col("^(ndcg|recall).*$").mean(), pl.mean("train_s").round(1), ndcg_10_sd=pl.std("ndcg_10")
    )


def _gains(study: Study, reference: str) -> pl.DataFrame:
    """Paired case by case. A learner's cases are alike, so the standard error takes learners as the sample."""
    learners = np.unique(study.split.cases.starts, return_inverse=True)[1]
    possible, rows = 1 - study.split.impossible_share, []

    def by_case(model: str, protocol: str) -> Floats:
        return np.asarray(
            np.mean([gains(run.ranks[protocol]) * possible for run in study.runs if run.model == model], axis=0)
        )

    for protocol in PROTOCOLS:
        for model in {run.model for run in study.runs}:
            differences = by_case(model, protocol) - by_case(reference, protocol)
            error = np.linalg.norm(np.bincount(learners, differences - differences.mean())) / len(learners)
            rows.append({"protocol": protocol, "model": model, "gain": differences.mean(), "margin": 1.96 * error})
    return pl.DataFrame(rows)

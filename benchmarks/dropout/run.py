"""Dropout risk on KDD Cup 2015: quality and training time; then speed on its enrolments, repeated to 100,000."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost.dropout_scorer.v1.dropout_scorer_pb2 import GetRisksRequest
from waypost_cli.services import BUILDERS
from waypost_dropout_scorer.cohorts import Cohorts
from waypost_dropout_scorer.features import Moments
from waypost_dropout_scorer.model import Model
from waypost_dropout_scorer.reading import read_ledger
from waypost_dropout_scorer.scorers import ModelScorer
from waypost_dropout_scorer.syllabus import Syllabus
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.benchmarks import Home, latency, peer, report, run, timed

ENROLMENTS = 100_000


def more_enrolments(activity: pl.DataFrame) -> pl.DataFrame:
    copies = pl.concat(activity.with_columns(pl.col("learner_id") + suffix) for suffix in ("-b", "-c"))
    wanted = copies["learner_id"].unique(maintain_order=True)[: ENROLMENTS - activity["learner_id"].n_unique()]
    return copies.filter(pl.col("learner_id").is_in(wanted.implode()))


def scoring(home: Home, folder: Path) -> None:
    """From events in memory to probabilities, and the check that pandas computed the same features."""
    with Node(RuntimeSettings(home=home.folder), BUILDERS) as node:
        (catalog := CatalogMirror(node.channel)).refresh()
        ledger, reading = timed(lambda: read_ledger(node.channel, Syllabus(catalog)))
        parts = [
            Moments(rows, np.full(len(rows), ledger.newest(n))) for n, rows in enumerate(ledger.enrolments_by_course)
        ]
        scorer, moments = ModelScorer(node.channel, "", Model.load(folder)), Moments.joined(parts)
        scores, seconds = timed(lambda: scorer.score(ledger, Cohorts(ledger), moments))
    python, script = peer("pandas", "pandas", "pyarrow", "onnxruntime"), Path(__file__).with_name("in_pandas.py")
    peer_seconds = float(
        run(python, script, home.folder / "all.parquet", folder, file := home.folder / "peer.parquet").output
    )
    theirs = pl.DataFrame({"learner_id": ledger.enrolments.learner_ids.gather(moments.rows)})
    theirs = theirs.join(pl.read_parquet(file), "learner_id", maintain_order="left").drop("learner_id")
    same = [np.allclose(each.to_numpy(), scores.features[each.name], 1e-3, 1e-3, equal_nan=True) for each in theirs]
    inputs = len(Model.load(folder).card.inputs)
    report(f"{len(moments):,} enrolments", reading_s=reading, scoring_s=seconds, pandas_s=peer_seconds)
    report("features", of_the_model=inputs, in_pandas=len(same), equal=sum(same))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds score.py and data/")
    folder = parser.parse_args().folder
    data = folder / "data/kddcup2015"
    activity = pl.read_csv(data / "activity.csv.gz", try_parse_dates=True)
    with Home.fresh() as home:
        home("import", data / "courses.csv", data / "activity.csv.gz", data / "outcomes.csv")
        training, rows = home("train", "dropout"), home("risk", "--output", "csv").output
        report(
            "kddcup2015", **home.score(folder, "dropout", rows, data / "test_outcomes.csv"), train_s=training.seconds
        )
        (more := more_enrolments(activity)).write_parquet(home.folder / "more.parquet")
        pl.concat([activity, more]).write_parquet(home.folder / "all.parquet")
        home("import", home.folder / "more.parquet")
        report("waypost risk, with reasons", seconds=home("risk", "--output", "csv").seconds)
        scoring(home, home.folder / "models" / training.output.strip())
        pairs = (
            activity["learner_id", "course_id"].unique(maintain_order=True).sample(600, seed=0).iter_rows(named=True)
        )
        with home.serving() as client:
            report(
                "one learner", **latency(lambda pair: client.dropout_scorer.GetRisks(GetRisksRequest(**pair)), pairs)
            )


if __name__ == "__main__":
    main()

"""Trains without a tenth of a data set's videos, adds them, and scores the learners whose next view is one of them."""

import argparse
from pathlib import Path

import polars as pl

from waypost_testing.benchmarks import Home, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds score.py and data/")
    parser.add_argument("--data", default="mooccube")
    options = parser.parse_args()
    data = options.folder / "data" / options.data
    files = [next(data.glob("videos.csv*")), data / "views.csv.gz"]
    videos, views, truth = (pl.read_csv(file, infer_schema=False) for file in (*files, data / "next_views.csv"))
    is_hidden = pl.col("video_id").is_in(videos["video_id"].unique().sort().sample(fraction=0.1, seed=0).implode())
    with Home.fresh() as home:
        for name, rows in {"videos": videos, "views": views}.items():
            rows.remove(is_hidden).write_csv(home.folder / f"{name}.csv")
        home("train", "pal", home.folder / "videos.csv", home.folder / "views.csv")
        home("import", *files)
        for stage in ("not retrained", "retrained"):
            rows = home("recommend", "--all", "--output", "csv").output
            for title, cases in {"hidden": truth.filter(is_hidden), "other": truth.remove(is_hidden)}.items():
                cases.write_csv(file := home.folder / "truth.csv")
                report(
                    f"{stage}, {title} videos",
                    learners=cases.height,
                    **home.score(options.folder, "next-view", rows, file),
                )
            if stage == "not retrained":
                home("train", "pal")


if __name__ == "__main__":
    main()

"""Waypost beside RecTools: NDCG@10, training time, and the time to answer one learner.

FOLDER holds score.py and data/<name>/ with views.csv.gz, next_views.csv and, if there is a catalogue, videos.csv.
"""

import argparse
import json
from pathlib import Path

import polars as pl

from waypost_testing.benchmarks import Home, latency, peer, report, run

# RecTools takes one window from each learner in an epoch, so fewer learners need more epochs.
PEER_EPOCHS = {"mooccube": 100, "mooper": 8, "mars_en": 50}


def run_waypost(home: Home, data: Path) -> tuple[str, dict[str, float]]:
    """No learner is asked for twice, so every call reads a history from the database."""
    home("import", *data.glob("videos.csv*"), data / "views.csv.gz")
    training = home("train", "pal")
    everyone = home("recommend", "--all", "--top", "10", "--output", "csv")
    learners = pl.read_csv(everyone.output.encode(), infer_schema=False)["learner_id"].unique(maintain_order=True)
    with home.serving() as client:
        times = latency(client.recommend, learners.shuffle(seed=0)[:800])
    return everyone.output, {"train_s": training.seconds, "all_s": everyone.seconds, **times}


def run_peer(name: str, epochs: int, views: Path, scratch: Path) -> tuple[str, dict[str, float]]:
    python, file = peer("rectools", "rectools[torch]==0.19.0"), scratch / "peer.csv"
    times = json.loads(run(python, Path(__file__).with_name("rectools_peer.py"), name, epochs, views, file).output)
    return file.read_text(encoding="utf-8"), times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", nargs="+", choices=PEER_EPOCHS, default=list(PEER_EPOCHS))
    parser.add_argument("--peers", nargs="*", choices=["sasrec", "bert4rec"], default=["sasrec"])
    options = parser.parse_args()
    for data in (options.folder / "data" / name for name in options.data):
        with Home.fresh() as home:
            for model in ["waypost", *options.peers]:
                if model == "waypost":
                    rows, times = run_waypost(home, data)
                else:
                    rows, times = run_peer(model, PEER_EPOCHS[data.name], data / "views.csv.gz", home.folder)
                quality = home.score(options.folder, "next-view", rows, data / "next_views.csv")
                report(f"{data.name}, {model}", **quality, **times)


if __name__ == "__main__":
    main()

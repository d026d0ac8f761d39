"""Waypost beside RecTools: NDCG@10, training time, and the time to answer one learner.

Usage: python benchmarks/pal/run.py FOLDER [--data NAME...] [--peers sasrec bert4rec]

FOLDER holds score.py and data/<name>/ with views.csv.gz, next_views.csv and, if there is a catalogue, videos.csv.
RecTools is installed with uv in .tools/rectools. Prints a Markdown table.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np
import polars as pl

from waypost.client import Client
from waypost_testing.processes import free_port

HERE = Path(__file__).resolve().parent
PEER_PYTHON = HERE.parents[1] / ".tools/rectools/bin/python"
WAYPOST = [sys.executable, "-m", "waypost_cli"]
# RecTools takes one window from each learner in an epoch, so fewer learners need more epochs.
PEER_EPOCHS = {"mooccube": 100, "mooper": 8, "mars_en": 50}
TIMED_CALLS, WARM_UP_CALLS = 750, 50
COLUMNS = {"ndcg_10": ".3f", "recall_10": ".3f", "train_s": ".1f", "p50_ms": ".2f", "p99_ms": ".2f", "all_s": ".1f"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*command: str | Path) -> tuple[str, float]:
    started = time.perf_counter()
    return output_of(*command), time.perf_counter() - started


def run_waypost(data: Path, home: Path, recommendations: Path) -> dict[str, float]:
    """Each time is that of a whole command, from the start of its process."""
    output_of(*WAYPOST, "--home", home, "import", *data.glob("videos.csv*"), data / "views.csv.gz")
    _, train_seconds = timed(*WAYPOST, "--home", home, "train", "pal")
    rows, all_seconds = timed(*WAYPOST, "--home", home, "recommend", "--all", "--top", "10", "--output", "csv")
    recommendations.write_text(rows, encoding="utf-8")
    learners = pl.read_csv(recommendations, infer_schema=False)["learner_id"].unique(maintain_order=True)
    return {"train_s": train_seconds, "all_s": all_seconds, **latency(home, learners.shuffle(seed=0).to_list())}


def latency(home: Path, learners: list[str]) -> dict[str, float]:
    """Over gRPC on loopback. No learner is asked for twice, so every call reads a history from the database."""
    port = free_port()
    command = [*WAYPOST, "--home", str(home), "serve", "--port", str(port), "--metrics-port", "0"]
    with subprocess.Popen(command) as server, Client(f"127.0.0.1:{port}") as client:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
                grpc.channel_ready_future(channel).result(timeout=60)
            seconds = []
            for learner in learners[: WARM_UP_CALLS + TIMED_CALLS]:
                started = time.perf_counter()
                client.recommend(learner, top=10)
                seconds.append(time.perf_counter() - started)
        finally:
            server.terminate()
    p50, p99 = np.percentile(seconds[WARM_UP_CALLS:], [50, 99]) * 1000
    return {"p50_ms": p50, "p99_ms": p99}


def run_peer(name: str, data: Path, recommendations: Path) -> dict[str, float]:
    if not PEER_PYTHON.exists():
        output_of("uv", "venv", "--python", "3.11", PEER_PYTHON.parents[1])
    output_of("uv", "pip", "install", "--quiet", "--python", PEER_PYTHON, "rectools[torch]==0.19.0")
    arguments = [name, str(PEER_EPOCHS[data.name]), data / "views.csv.gz", recommendations]
    timings: dict[str, float] = json.loads(output_of(PEER_PYTHON, HERE / "rectools_peer.py", *arguments))
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", nargs="+", choices=PEER_EPOCHS, default=list(PEER_EPOCHS))
    parser.add_argument("--peers", nargs="*", choices=["sasrec", "bert4rec"], default=["sasrec", "bert4rec"])
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("WAYPOST_")]:
        del os.environ[name]

    print("| data | model |", " | ".join(COLUMNS), "|\n" + "|---" * (2 + len(COLUMNS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        # The encoder is downloaded and exported once for each home. That is set-up, so it is not timed.
        new_home, recommendations = Path(scratch, "new"), Path(scratch, "recommendations.csv")
        output_of(*WAYPOST, "--home", new_home, "encoder", "publish")
        for data in (options.folder / "data" / name for name in options.data):
            for model in ["waypost", *options.peers]:
                if model == "waypost":
                    figures = run_waypost(data, shutil.copytree(new_home, Path(scratch, data.name)), recommendations)
                elif (model, data.name) == ("bert4rec", "mooper"):
                    continue  # It would add half to the length of the run.
                else:
                    figures = run_peer(model, data, recommendations)
                score = [sys.executable, options.folder / "score.py", "next-view"]
                figures |= json.loads(output_of(*score, recommendations, data / "next_views.csv"))
                cells = [format(figures[name], form) if name in figures else "" for name, form in COLUMNS.items()]
                print(f"| {data.name} | {model} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

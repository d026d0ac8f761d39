"""Times `waypost import` of generated heartbeats beside one DuckDB query, then reads from the store that it made."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_cli.services import BUILDERS
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings

HERE = Path(__file__).resolve().parent
PEER = HERE.parents[1] / ".tools" / "duckdb"
PAPER_HEARTBEATS, PAPER_LEARNERS, PAPER_COURSES = 154_332_174, 117_992, 4_124
GENERATE = """
import sys, pathlib, polars, waypost_school
folder, (learners, courses, heartbeats) = pathlib.Path(sys.argv[1]), map(int, sys.argv[2:5])
files = waypost_school.write_school(folder, learners=learners, courses=courses, heartbeats=heartbeats)
if sys.argv[5] == "csv":
    polars.scan_parquet(files["heartbeats"]).sink_csv(folder / "heartbeats.csv", datetime_format="%FT%T%.3fZ")
"""


def timed(name: str, *command: object) -> str:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    print(f"{name}: {time.perf_counter() - started:.1f} s, {cpu:.1f} CPU s, {peak:.2f} GB at most", flush=True)
    return output


def read_back(home: Path) -> tuple[int, int]:
    """Times the export and single reads. Returns the number of viewings and their seconds."""
    with Node(RuntimeSettings(home=home), BUILDERS) as node:
        stub = LogIngestServiceStub(node.channel)
        started = time.perf_counter()
        parts = stub.Export(pb.ExportRequest(table=pb.TABLE_VIEWINGS))
        viewings = pl.concat(pl.read_ipc_stream(part.arrow, columns=["learner_id", "seconds"]) for part in parts)
        print(f"Export of {viewings.height:,} viewings: {time.perf_counter() - started:.1f} s")
        learner_ids = viewings["learner_id"].unique().sort().to_list()
        for name in ("GetWatchSequence", "GetHistory"):
            times = []
            for learner_id in random.Random(name).sample(learner_ids, min(500, len(learner_ids))):
                started = time.perf_counter()
                getattr(stub, name)(getattr(pb, f"{name}Request")(learner_id=learner_id))
                times.append(time.perf_counter() - started)
            print(f"{name}, in process: median {1000 * statistics.median(times):.2f} ms")
    return viewings.height, round(viewings["seconds"].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heartbeats", type=int, default=PAPER_HEARTBEATS)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--keep", type=Path, help="a folder in which the generated files stay for the next run")
    arguments = parser.parse_args()
    if not PEER.exists():
        subprocess.run(["uv", "venv", "--quiet", PEER], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", PEER, "duckdb==2.0.1"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        school = (arguments.keep or Path(scratch)) / f"school-{arguments.heartbeats}"
        heartbeats, home = school / f"heartbeats.{arguments.format}", Path(scratch) / "home"
        if not heartbeats.exists():
            share = arguments.heartbeats / PAPER_HEARTBEATS
            sizes = (round(PAPER_LEARNERS * share), max(12, round(PAPER_COURSES * share)), arguments.heartbeats)
            # In a process of its own, so that its memory is not counted as the import's.
            timed("generating", sys.executable, "-c", GENERATE, school, *sizes, arguments.format)
        waypost = (sys.executable, "-m", "waypost_cli", "--home", home, "import")
        timed("catalogue", *waypost, school / "videos.csv")
        timed("waypost import", *waypost, heartbeats)
        print(f"store: {(home / 'log_ingest.sqlite').stat().st_size / 2**30:.2f} GB")
        theirs = timed("DuckDB", PEER / "bin/python", HERE / "duckdb_query.py", heartbeats, Path(scratch) / "duck.db")
        ours = read_back(home)
        print(f"viewings and seconds: Waypost {ours}, DuckDB {tuple(round(float(n)) for n in theirs.split())}")


if __name__ == "__main__":
    main()

"""Events in, a trained model, next videos out: through real processes, as a user runs them."""

import csv
import io
import json
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import polars as pl
import pytest

import waypost_catalog.__main__  # noqa: F401
import waypost_cli.__main__  # noqa: F401  Pants then gives the child processes their code.
import waypost_log_ingest.__main__  # noqa: F401
import waypost_pal.__main__  # noqa: F401
from waypost.client import Client
from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_VIEW, Event
from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest
from waypost.pal.v1 import pal_pb2
from waypost_school import write_school
from waypost_testing.encoders import publish_tiny_encoder
from waypost_testing.processes import python_environment, wait_until

CLI = (sys.executable, "-m", "waypost_cli")


def waypost(*arguments, **variables):
    done = subprocess.run(
        [*CLI, *map(str, arguments)], capture_output=True, text=True, env=python_environment(**variables), check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(waypost(*arguments, "--output", "csv"))))


@contextmanager
def serving(service, **variables):
    command = [sys.executable, "-m", f"waypost_{service}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=python_environment(**variables)) as server:
        try:
            yield json.loads(server.stderr.readline())["grpc"]
        finally:
            server.send_signal(signal.SIGTERM)
            server.communicate()
    assert server.returncode == 0


def test_the_demo_and_then_a_killed_training(home):
    publish_tiny_encoder(home)
    shown = waypost("demo", "--learners", 120)
    assert all(part in shown for part in ("Next, over gRPC", "Mastery", "at risk", "Concepts", "Bloom", "finish"))
    assert {row["model_version"] for row in rows("models", "list")} >= {"pal-1", "tracer-1", "dropout-1"}
    before = rows("recommend", "--all", "--top", 3)
    assert {(row["source"], row["model_version"]) for row in before} == {("model", "pal-1")}
    watched = {(row["learner_id"], row["video_id"]) for row in rows("export", "behaviours")}
    assert not watched & {(row["learner_id"], row["video_id"]) for row in before}

    with subprocess.Popen([*CLI, "train", "all"], stderr=subprocess.PIPE, env=python_environment()) as training:
        training.stderr.read(1)
        training.kill()
    assert rows("recommend", "--all", "--top", 3) == before


def test_each_service_in_its_own_process_on_postgresql(home, postgres, tmp_path):
    school = write_school(tmp_path / "school", learners=60, courses=3)
    publish_tiny_encoder(home)
    url = postgres.new_database()
    with ExitStack() as stack:
        addresses = {"WAYPOST_EMBEDDING_DATABASE_URL": url}
        for service in ("catalog", "log_ingest", "pal"):
            database = {f"WAYPOST_{service.upper()}_DATABASE_URL": url}
            address = stack.enter_context(serving(service, **addresses, **database))
            addresses[f"WAYPOST_ADDRESSES__{service.upper()}"] = address
        pal, log = (
            stack.enter_context(Client(addresses[f"WAYPOST_ADDRESSES__{name}"], 60)) for name in ("PAL", "LOG_INGEST")
        )

        waypost("import", school["heartbeats"], school["videos"], **addresses)
        learner_id = pl.read_parquet(school["heartbeats"])["learner_id"][0]
        assert pal.recommend(learner_id).fallback == pal_pb2.FALLBACK_UNTRAINED

        version = waypost("train", "pal", "--model", "counts", **addresses).strip()
        answer = pal.recommend(learner_id)
        assert (answer.model_version, answer.fallback) == (version, pal_pb2.FALLBACK_UNSPECIFIED)

        first = answer.recommendations[0].video_id
        log.record(Event(kind=EVENT_KIND_VIEW, learner_id=learner_id, video_id=first))
        assert first not in [video.video_id for video in pal.recommend(learner_id).recommendations]

        log.log_ingest.EraseLearner(EraseLearnerRequest(learner_id=learner_id))
        assert pal.recommend(learner_id).fallback == pal_pb2.FALLBACK_NO_HISTORY
    assert not list(home.glob("*.sqlite"))


@pytest.mark.parametrize("written_bytes", [1, 2**21])
def test_a_killed_import_is_completed_by_the_next(home, tmp_path, written_bytes):
    heartbeats = write_school(tmp_path / "school", learners=400, courses=3)["heartbeats"]
    with subprocess.Popen([*CLI, "import", heartbeats], env=python_environment()) as importing:
        journal = home / "log_ingest.sqlite-wal"
        wait_until(
            lambda: importing.poll() is not None or (journal.exists() and journal.stat().st_size >= written_bytes),
            "a write",
        )
        importing.kill()
    waypost("import", heartbeats)
    waypost("import", heartbeats, "--home", tmp_path / "clean")
    resumed, clean = (
        pl.DataFrame(rows("export", "behaviours", "--home", each)).drop("received")
        for each in (home, tmp_path / "clean")
    )
    assert resumed.height > 1000
    assert resumed.equals(clean)

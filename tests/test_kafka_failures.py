"""Nothing is lost or doubled when consumers, the broker and the database fail under live input."""

import json
import os
import random
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.request import urlopen

import polars as pl
import psycopg
import pytest
from kafka.errors import KafkaError

from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest, ListDeadLettersRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.producer import EventProducer
from waypost_catalog.service import build as catalog
from waypost_log_ingest.service import build as log_ingest
from waypost_testing.fixtures import started_or_skipped
from waypost_testing.kafka import running_kafka
from waypost_testing.postgres import running_postgres
from waypost_testing.processes import wait_until

GROUP = "waypost"
GAP_SECONDS = 15
ORIGIN = 1_772_442_000


class Learners:
    """Generated viewers. Their heartbeats come 10 s apart, so losing any one changes a viewing."""

    def __init__(self):
        self.beats, self.answers, self.invalid = set(), [], 0
        self._random = random.Random(0)
        self._clocks = defaultdict(lambda: ORIGIN)
        self._late = []

    def send(self, producer, done):
        while not done.wait(0.02):
            events = [event for _ in range(20) for event in self._next_events()]
            if self._random.random() < 0.5:
                producer.send_many(events)
            else:
                for event in events:
                    producer.send(event)
        producer.send_many(self._late)
        producer.flush()

    def _next_events(self):
        draw = self._random.random
        learner = f"learner-{self._random.randrange(200)}"
        self._clocks[learner] += 10 if draw() < 0.95 else 60
        time = self._clocks[learner]
        who = {"learner_id": learner, "event_time": {"seconds": time}}
        video = f"video-{time // 1000}"
        self.beats.add((learner, video, time))
        beat = Event(kind="EVENT_KIND_HEARTBEAT", video_id=video, position=time % 1000, **who)
        yield from [] if (late := draw() < 0.05) else [beat]
        if late or draw() < 0.05:  # Late, or sent twice.
            self._late.append(beat)
        if len(self._late) > 500:
            yield self._late.pop(self._random.randrange(500))
        if draw() < 0.05:
            self.answers.append((learner, time))
            yield Event(kind="EVENT_KIND_ANSWER", question_id="q", correct=1, **who)
        if draw() < 0.002:
            self.invalid += 1
            yield Event(kind="EVENT_KIND_ANSWER", question_id="q", correct=2, **who)

    def viewings(self):
        """The reference, which shares no code with the product."""
        viewings = []
        for learner, video, time in sorted(self.beats):
            if viewings and viewings[-1][:2] == [learner, video] and time - viewings[-1][3] <= GAP_SECONDS:
                viewings[-1][3] = time
            else:
                viewings.append([learner, video, time, time])
        return [(*viewing, viewing[3] - viewing[2]) for viewing in viewings]


class Consumer:
    def __init__(self, log):
        self._log = log
        self.start()

    def start(self):
        with self._log.open("w") as log:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            self.process = subprocess.Popen([sys.executable, "-m", "waypost_log_ingest"], stderr=log, env=environment)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def metric(self, name):
        assert self.process.poll() is None, self._log.read_text()
        serving = [line for line in self._log.read_text().splitlines(True) if '"serving"' in line and "\n" in line]
        if not serving:
            return 0
        with urlopen(f"http://{json.loads(serving[0])['metrics']}/metrics") as response:
            lines = response.read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"waypost_kafka_{name}_total"))

    def wait_for_more(self, name="events"):
        before = self.metric(name)
        wait_until(lambda: self.metric(name) > before, f"more {name}; see {self._log}", 180)


@pytest.fixture
def servers():
    """Not the shared ones, since these are made to fail."""
    with started_or_skipped(running_kafka()) as kafka, started_or_skipped(running_postgres()) as postgres:
        yield kafka, postgres


def kill_inside_a_transaction(consumer, other, database_url):
    """Both have read records that they cannot store yet, and one has written some without committing."""
    with psycopg.connect(database_url) as blocker:
        blocker.execute("LOCK TABLE unsettled IN EXCLUSIVE MODE")
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: blocker.execute(waiting).fetchone()[0] >= 2, "writers to wait")
        consumer.wait_for_more("records")
        other.wait_for_more("records")
        consumer.kill()


def group_size(kafka):
    with suppress(KafkaError), kafka.admin() as admin:
        group = admin.describe_groups([GROUP])[GROUP]
        return len(group["members"]) if group["group_state"] == "Stable" else None


def test_nothing_is_lost_or_doubled(servers, open_node, tmp_path, monkeypatch):
    kafka, postgres = servers
    topic, database_url = kafka.new_topic(6), postgres.new_database()
    settings = {"KAFKA_BROKERS": kafka.address, "KAFKA_TOPICS": topic, "KAFKA_SESSION_SECONDS": "3"}
    for name, value in (settings | {"LOG_INGEST_DATABASE_URL": database_url, "LOG_INGEST_SETTLE_SECONDS": "2"}).items():
        monkeypatch.setenv(f"WAYPOST_{name}", value)
    learners, done = Learners(), threading.Event()

    with ExitStack() as stack:
        producer = stack.enter_context(EventProducer(kafka.address, topic, reconnect_backoff_max_ms=1000))
        sending = stack.enter_context(ThreadPoolExecutor(1)).submit(learners.send, producer, done)
        stack.callback(done.set)
        first, second = consumers = [Consumer(tmp_path / f"{name}.log") for name in ("first", "second")]
        stack.callback(first.kill)
        stack.callback(second.kill)

        def both_work():
            wait_until(lambda: group_size(kafka) == 2, "a group of two", 180)
            for consumer in consumers:
                consumer.wait_for_more()

        for victim in (first, second):
            both_work()
            victim.kill()  # Just after storing, so most likely before committing the offsets.
            victim.start()
            both_work()
            kill_inside_a_transaction(victim, second if victim is first else first, database_url)
            victim.start()

        both_work()
        first.process.terminate()
        assert first.process.wait(90) == 0
        wait_until(lambda: group_size(kafka) == 1, "a rebalance")
        second.wait_for_more()
        first.start()

        both_work()
        kafka.stop()
        second.kill()
        second.start()  # It starts without a broker.
        second.wait_for_more("errors")
        kafka.start()

        both_work()
        postgres.stop()
        for consumer in consumers * 2:
            consumer.wait_for_more("store_retries")
        first.kill()
        postgres.start()
        first.start()

        both_work()
        done.set()
        sending.result()
        kafka.wait_until_consumed(GROUP, topic)

    stub = LogIngestServiceStub(open_node(catalog=catalog, log_ingest=log_ingest).channel)

    def exported(table, *columns):
        rows = pl.concat([pl.read_ipc_stream(part.arrow) for part in stub.Export(ExportRequest(table=table))])
        return sorted(rows.with_columns(pl.col(pl.Datetime).dt.epoch("s")).select(columns).rows())

    assert exported("TABLE_VIEWINGS", "learner_id", "video_id", "start", "end", "seconds") == learners.viewings()
    assert exported("TABLE_ANSWERS", "learner_id", "time") == sorted(learners.answers)
    letters = []
    while page := stub.ListDeadLetters(ListDeadLettersRequest(after_id=letters[-1].id if letters else 0)).dead_letters:
        letters += page
    assert len(letters) == learners.invalid > 0

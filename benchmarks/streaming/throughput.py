"""Times a backlog of generated heartbeats from Kafka to viewings in PostgreSQL, and checks those viewings.

Times run from the start of the process, so they include starting up and joining the group.
"""

import argparse
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import grpc
import polars as pl
import psycopg
from kafka.errors import KafkaError
from rig import (
    HERE,
    PARTITIONS,
    ROOT,
    cpu_seconds,
    peak_gigabytes,
    peer_python,
    postgres_pid,
    servers,
    started,
    waypost,
)

from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_VIEWINGS, ExportRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_testing.processes import wait_until

PEERS = ("quix-window", "quix-sink", "streams-window", "streams-processor")
COLUMNS = ["learner_id", "video_id", "start", "end"]


class Backlog:
    def __init__(self, kafka, postgres, folder: Path, heartbeats: int, per_record: int) -> None:
        self.kafka, self.postgres, self.folder, self.heartbeats = kafka, postgres, folder, heartbeats
        self.topic, file = kafka.new_topic(PARTITIONS), folder / "expected.csv"
        sizes = [f"--heartbeats={heartbeats}", f"--per-record={per_record}"]
        subprocess.run(peer_python("feed.py", kafka.address, self.topic, *sizes, f"--expected={file}"), check=True)
        self.expected = sorted(pl.read_csv(file, has_header=False).rows())
        print(f"{heartbeats:,} heartbeats, {per_record} a record, in {len(self.expected):,} viewings", flush=True)

    def run_waypost(self) -> None:
        settings = {"kafka_brokers": self.kafka.address, "kafka_topics": self.topic, "kafka_group": uuid.uuid4().hex}
        settings |= {"log_ingest_database_url": self._begin(), "home": self.folder / "home"}
        with waypost(["waypost_cli", "serve", "log_ingest"], self.folder / "log", **settings) as server:
            while server.metric("waypost_kafka_events_total") < self.heartbeats:
                time.sleep(0.1)
            line = self._figures(server.pid, self.heartbeats)
            with grpc.insecure_channel(server.address) as channel:
                parts = LogIngestServiceStub(channel).Export(ExportRequest(table=TABLE_VIEWINGS))
                rows = pl.concat(pl.read_ipc_stream(part.arrow, columns=COLUMNS) for part in parts)
        found = rows.select(COLUMNS).with_columns(pl.col("start", "end").dt.epoch("ms")).rows()
        print(f"waypost: {line}; {self._verdict(found)}", flush=True)

    def run_peer(self, name: str, limit_seconds: float) -> None:
        program, way = name.split("-")
        command = peer_python("quix_peer.py") if program == "quix" else _kafka_streams()
        group, url = uuid.uuid4().hex, self._begin()
        command += [way, self.kafka.address, self.topic, group, url, self.folder / group]
        progress = [(0, 0.0)]
        with started(command) as process, self.kafka.admin() as admin:
            while progress[-1][0] < self.heartbeats and (
                len(progress) < 2 or time.monotonic() < self._began + limit_seconds
            ):
                time.sleep(0.2)
                assert process.poll() is None
                with suppress(KafkaError):
                    done = sum(at.offset for at in admin.list_group_offsets(group)[group].values())
                    if done > progress[-1][0]:
                        progress.append((done, cpu_seconds(process.pid)))
                        line = self._figures(process.pid, done)
            (middle, middle_cpu), (done, cpu) = progress[(len(progress) - 1) // 2], progress[-1]
            line += f"; once warm, {(done - middle) / (cpu - middle_cpu):,.0f} a CPU second"
            if done < self.heartbeats:
                print(f"{name}: {line}; stopped after {done:,}", flush=True)
                return
            with psycopg.connect(url, autocommit=True) as connection, suppress(TimeoutError):
                wait_until(lambda: sorted(connection.execute("TABLE viewings")) == self.expected, "the last rows", 15)
            with psycopg.connect(url) as connection:
                print(f"{name}: {line}; {self._verdict(connection.execute('TABLE viewings').fetchall())}", flush=True)

    def _begin(self) -> str:
        url = self.postgres.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
        self._began, self._database_cpu = time.monotonic(), cpu_seconds(postgres_pid(self.postgres))
        return url

    def _figures(self, pid: int, done: int) -> str:
        seconds, cpu = time.monotonic() - self._began, cpu_seconds(pid)
        database_cpu = cpu_seconds(postgres_pid(self.postgres)) - self._database_cpu
        return (
            f"{done / cpu:,.0f} a CPU second, {done / seconds:,.0f} a second ({seconds:.1f} s, {cpu:.1f} CPU s,"
            f" {peak_gigabytes(pid):.2f} GB; PostgreSQL {database_cpu:.1f} CPU s)"
        )

    def _verdict(self, found: list) -> str:
        return "all viewings are right" if sorted(found) == self.expected else "THE VIEWINGS DIFFER"


def _kafka_streams() -> list[object]:
    maven = ["mvn", "-q", "-B", "compile", "dependency:copy-dependencies"]
    subprocess.run(maven, cwd=HERE / "kafka_streams", check=True, stdout=subprocess.DEVNULL)
    built = ROOT / ".tools" / "kafka-streams"
    options = ["-Xmx4g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    return ["java", *options, "-cp", f"{built}/classes:{built}/dependency/*", "Viewings"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--single", type=int, default=5_000_000, help="heartbeats sent one to a record")
    parser.add_argument("--batched", type=int, default=20_000_000, help="heartbeats sent 500 to a record")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--limit", type=float, default=40, help="seconds after which a peer is stopped")
    options = parser.parse_args()
    with servers() as (kafka, postgres), tempfile.TemporaryDirectory() as folder:
        if options.single:
            backlog = Backlog(kafka, postgres, Path(folder), options.single, 1)
            backlog.run_waypost()
            for name in options.peers:
                backlog.run_peer(name, options.limit)
        if options.batched:
            Backlog(kafka, postgres, Path(folder), options.batched, 500).run_waypost()


if __name__ == "__main__":
    main()

"""Times a heartbeat from its sending until Recommend stops offering its video, under a live load of generated viewers.

One `waypost serve`, Kafka, PostgreSQL and the load share the machine. Probes start on a fixed schedule, whether or not
earlier ones have ended.
"""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psycopg
from rig import PARTITIONS, cpu_seconds, peer_python, postgres_pid, servers, started, waypost

from waypost.client import Client
from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_HEARTBEAT, Event
from waypost.pal.v1.pal_pb2 import RecommendRequest
from waypost.producer import EventProducer
from waypost_testing.processes import wait_until

PROBES_A_SECOND = 5
ASK_EVERY_SECONDS = 0.03


def probe(client: Client, producer: EventProducer, learner_id: str, video_id: str) -> float:
    request = RecommendRequest(learner_id=learner_id, filter={"allow": {"video_ids": [video_id]}})
    assert client.pal.Recommend(request).recommendations
    event = Event(kind=EVENT_KIND_HEARTBEAT, learner_id=learner_id, video_id=video_id, position=0)
    event.event_time.GetCurrentTime()
    sent = time.perf_counter()
    producer.send(event)
    while True:
        time.sleep(ASK_EVERY_SECONDS)
        if not client.pal.Recommend(request).recommendations:
            return time.perf_counter() - sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder that `waypost demo --home` filled")
    parser.add_argument("--viewers", type=int, default=50_000)
    parser.add_argument("--seconds", type=int, default=180)
    options = parser.parse_args()
    with servers() as (kafka, postgres), tempfile.TemporaryDirectory() as folder:
        topic, url = kafka.new_topic(PARTITIONS), postgres.new_database()
        settings = {"kafka_brokers": kafka.address, "kafka_topics": topic, "log_ingest_database_url": url}
        with (
            waypost(["waypost_cli", "serve"], Path(folder, "log"), home=options.home, **settings) as server,
            Client(server.address) as client,
            EventProducer(kafka.address, topic) as producer,
        ):
            offered = client.pal.Recommend(RecommendRequest(learner_id="nobody", top=1000)).recommendations
            probed, *played = (video.video_id for video in offered)
            feed = peer_python("feed.py", kafka.address, topic, f"--viewers={options.viewers}", "--videos", *played)
            with started(feed) as load, ThreadPoolExecutor(200) as probing:
                wait_until(lambda: server.metric("waypost_kafka_events_total") > options.viewers, "every viewer")
                pids = {"waypost": server.pid, "PostgreSQL": postgres_pid(postgres), "Kafka": kafka.process.pid}
                pids["the load"] = load.pid
                cpu = {name: cpu_seconds(pid) for name, pid in pids.items()}
                stored, began, probes = server.metric("waypost_kafka_events_total"), time.monotonic(), []
                for viewer in random.Random(0).sample(range(options.viewers), options.seconds * PROBES_A_SECOND):
                    time.sleep(max(0, began + len(probes) / PROBES_A_SECOND - time.monotonic()))
                    probes.append(probing.submit(probe, client, producer, f"viewer-{viewer:06}", probed))
                delays = np.array([each.result() for each in probes])
                seconds = time.monotonic() - began
                print(f"{(server.metric('waypost_kafka_events_total') - stored) / seconds:,.0f} heartbeats a second")
                cores = (f"{name} {(cpu_seconds(pid) - cpu[name]) / seconds:.2f}" for name, pid in pids.items())
                print("Cores in use:", ", ".join(cores))
            with psycopg.connect(url) as connection:
                print(f"{connection.execute('SELECT count(*) FROM viewings').fetchone()[0]:,} rows at the end")
    p50, p95, p99, worst = np.percentile(delays, [50, 95, 99, 100])
    print(f"{len(delays):,} probes: p50 {p50:.3f} s, p95 {p95:.3f} s, p99 {p99:.3f} s, worst {worst:.3f} s")
    stretches = np.array_split(delays, max(1, options.seconds // 15))
    print("The worst of each 15 s:", *(f"{stretch.max():.2f}" for stretch in stretches))


if __name__ == "__main__":
    main()

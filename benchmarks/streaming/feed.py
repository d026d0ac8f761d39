"""Sends generated heartbeats with librdkafka, which leaves more of the machine to what is being measured.

Each viewer beats every 5 seconds, and moves to another video after 5 minutes on average.
"""

import argparse
import csv
import itertools
import random
import time
from pathlib import Path

from confluent_kafka import Producer

from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_HEARTBEAT, Event

BEAT_SECONDS = 5
EVENTS_TAG = b"\xa2\x06"


class Viewer:
    def __init__(self, number: int, viewers: int, partitions: int) -> None:
        self.partition = number % partitions
        self.second, self.millis = divmod(number * BEAT_SECONDS * 1000 // viewers, 1000)
        self.event = Event(kind=EVENT_KIND_HEARTBEAT, learner_id=f"viewer-{number:06}")
        self.event.event_time.nanos = self.millis * 10**6
        self.beats_left = 0
        self.viewings: list[list] = []

    def beat(self, second: int, videos: list[str], rng: random.Random) -> bytes:
        event = self.event
        event.event_time.seconds = second = second + self.second
        if self.beats_left:
            event.position += BEAT_SECONDS
        else:
            recent = [viewing[1] for viewing in self.viewings[-3:]]
            event.video_id = next(video for video in rng.sample(videos, 4) if video not in recent)
            event.position, self.beats_left = 0, rng.randint(10, 110)
            # Both names are in the key, which spares the other stream processors a repartition.
            self.key = f"{event.learner_id} {event.video_id}".encode()
            self.viewings.append([event.learner_id, event.video_id, second * 1000 + self.millis, 0])
        self.beats_left -= 1
        self.viewings[-1][3] = second * 1000 + self.millis
        return event.SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers")
    parser.add_argument("topic")
    parser.add_argument("--viewers", type=int, default=50_000)
    parser.add_argument("--heartbeats", type=int, help="a backlog of this size; without it, live until stopped")
    parser.add_argument("--per-record", type=int, default=1, help="above 1, records are EventBatches")
    parser.add_argument("--videos", nargs="+", default=[f"video-{number:05}" for number in range(5000)])
    parser.add_argument("--expected", type=Path, help="write the viewings here")
    options = parser.parse_args()
    producer = Producer({"bootstrap.servers": options.brokers, "enable.idempotence": True, "linger.ms": 10})
    partitions = len(producer.list_topics(options.topic).topics[options.topic].partitions)
    viewers = [Viewer(number, options.viewers, partitions) for number in range(options.viewers)]
    batches: list[list[bytes]] = [[] for _ in range(partitions)]
    rng, origin = random.Random(0), int(time.time()) + 1

    def send(value: bytes, key: bytes | None, partition: int) -> None:
        while True:
            try:
                return producer.produce(options.topic, value, key, partition)
            except BufferError:
                producer.poll(0.01)

    turns = ((second, viewer) for second in itertools.count(origin, BEAT_SECONDS) for viewer in viewers)
    for sent, (second, viewer) in enumerate(itertools.islice(turns, options.heartbeats)):
        if sent % 100 == 0:
            producer.poll(0)
            if not options.heartbeats:
                time.sleep(max(0, second + viewer.second + viewer.millis / 1000 - time.time()))
        value = viewer.beat(second, options.videos, rng)
        if options.per_record == 1:
            send(value, viewer.key, viewer.partition)
            continue
        batch = batches[viewer.partition]
        batch.append(b"%b%c%b" % (EVENTS_TAG, len(value), value))
        if len(batch) == options.per_record:
            send(b"".join(batch), None, viewer.partition)
            batch.clear()
    for partition, batch in enumerate(batches):
        if batch:
            send(b"".join(batch), None, partition)
    producer.flush()
    with options.expected.open("w", newline="") as file:
        csv.writer(file).writerows(viewing for viewer in viewers for viewing in viewer.viewings)


if __name__ == "__main__":
    main()

"""Sends events to Waypost through Kafka. Needs the package kafka-python."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

from kafka import KafkaProducer
from kafka.partitioner import murmur2

from waypost.log_ingest.v1.event_pb2 import Event, EventBatch

_RECORD_BYTES = 500_000  # Half of a broker's default limit.
_UNCONFIRMED_BYTES = 16 * 2**20
_RECORD_OVERHEAD = 500


class EventProducer:
    """Keeps each learner's events in order on one partition, and has every replica in sync confirm them.

    Sending returns before the brokers answer. An event is safe once `flush`, or the end of a `with` block, has passed
    without an error. After an error, send again: Waypost stores an event once if it has an event_time or an event_id.
    `options` go to kafka-python's KafkaProducer, for TLS and SASL among others.
    """

    def __init__(self, brokers: str | Sequence[str], topic: str = "waypost.events", **options: Any) -> None:
        defaults = {"acks": "all", "enable_idempotence": True, "linger_ms": 10, "batch_size": 2**17}
        self._producer = KafkaProducer(bootstrap_servers=brokers, **defaults | options)
        self._topic = topic
        self._unconfirmed = 0
        self._failure: Exception | None = None

    def send(self, event: Event) -> None:
        """One record for one event."""
        self._send(event.SerializeToString(), key=event.learner_id.encode())

    def send_many(self, events: Iterable[Event]) -> None:
        """Packs the events into few records, each on the partition that `send` would choose for its learners."""
        partitions = len(self._producer.partitions_for(self._topic))
        batches: dict[int, EventBatch] = defaultdict(EventBatch)
        sizes: dict[int, int] = defaultdict(int)
        for event in events:
            partition, size = _hash(event.learner_id) % partitions, event.ByteSize() + 5
            if sizes[partition] and sizes[partition] + size > _RECORD_BYTES:
                self._send(batches.pop(partition).SerializeToString(), partition=partition)
                sizes[partition] = 0
            batches[partition].events.append(event)
            sizes[partition] += size
        for partition, batch in batches.items():
            self._send(batch.SerializeToString(), partition=partition)

    def flush(self) -> None:
        """Waits for the brokers. Raises a KafkaError if any record since the last flush was not delivered."""
        self._unconfirmed = 0
        self._producer.flush()
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self._producer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, value: bytes, **where: object) -> None:
        self._producer.send(self._topic, value, **where).add_errback(self._note_failure)
        self._unconfirmed += len(value) + _RECORD_OVERHEAD
        if self._unconfirmed > _UNCONFIRMED_BYTES:  # kafka-python's own queue has no limit.
            self.flush()

    def _note_failure(self, failure: Exception) -> None:
        self._failure = self._failure or failure


@lru_cache(maxsize=2**17)
def _hash(learner_id: str) -> int:
    """As in Kafka's default partitioner."""
    return int(murmur2(learner_id.encode())) & 0x7FFFFFFF

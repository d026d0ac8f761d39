"""The consumer: one thread polls, decodes and commits, while another stores what was gathered before."""

import logging
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError
from prometheus_client import Counter, Gauge

from waypost_log_ingest.events import Decoded
from waypost_log_ingest.kafka.decoding import decode_chunk
from waypost_log_ingest.kafka.fetching import REQUEST_MILLIS, Batch, BatchConsumer
from waypost_log_ingest.kafka.records import take_chunk
from waypost_log_ingest.kafka.settings import KafkaSettings
from waypost_log_ingest.kafka.storing import StoppedError, TopicStore
from waypost_log_ingest.recorder import Recorder

_log = logging.getLogger(__name__)

_RECORDS = Counter("waypost_kafka_records", "Records read from Kafka", ["topic"])
_ERRORS = Counter("waypost_kafka_errors", "Failed attempts to reach Kafka")
_LAG = Gauge("waypost_kafka_lag", "Records not yet stored, in this process's partitions", ["topic", "partition"])

_POLL_MILLIS = 200
_COMMIT_SECONDS = 1
_LAG_SECONDS = 2
_LONGEST_GATHERING_SECONDS = 5
_REJECT_BYTES = 2000  # With what storing one takes.


@dataclass
class _Gathered:
    """What will be stored together."""

    since: float = field(default_factory=time.monotonic)
    size: int = 0
    parts: dict[str, list[Decoded]] = field(default_factory=lambda: defaultdict(list))
    first_offsets: dict[TopicPartition, int] = field(default_factory=dict)
    next_offsets: dict[TopicPartition, int] = field(default_factory=dict)


def consume(recorder: Recorder, settings: KafkaSettings, stopping: threading.Event) -> None:
    """A server's background job. It outlasts any outage of the brokers or the database."""
    stores = {topic: TopicStore(recorder, topic, source, stopping) for topic, source in settings.sources.items()}
    security = settings.security_options  # An unreadable key stops the server, since waiting would not help.
    while not stopping.is_set():
        try:
            with closing(_connect(settings, security)) as client, ThreadPoolExecutor(1, "kafka-store") as writer:
                _Session(client, writer, stores, settings.batch_bytes).run(stopping)
        except StoppedError:
            return
        except KafkaError as error:
            _ERRORS.inc()
            # A broker hangs up on a failed login, and the client does not always read why.
            doubt = ", or it refuses the SASL user, password or mechanism" if settings.sasl_username else ""
            _log.warning("Kafka is not available%s", doubt, extra={"brokers": settings.brokers, "cause": str(error)})
            stopping.wait(2)
        finally:
            _LAG.clear()


def _connect(settings: KafkaSettings, security: dict[str, Any]) -> BatchConsumer:
    client = BatchConsumer(
        bootstrap_servers=settings.bootstrap_servers,
        client_id="waypost",
        group_id=settings.group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        # The broker does the waiting, and answers at once when there is a backlog.
        fetch_min_bytes=2**19,
        fetch_max_wait_ms=max(1, round(settings.batch_wait_seconds * 1000)),
        fetch_max_bytes=4 * 2**20,
        max_partition_fetch_bytes=4 * 2**20,
        max_poll_records=1_000_000,
        session_timeout_ms=round(settings.session_seconds * 1000),
        heartbeat_interval_ms=min(1000, round(settings.session_seconds * 250)),
        bootstrap_timeout_ms=REQUEST_MILLIS,
        reconnect_backoff_max_ms=2000,
        metadata_max_age_ms=10_000,  # New topics and partitions are noticed this often.
        metrics_enabled=False,
        **security,
    )
    client.subscribe(list(settings.sources))
    return client


class _Session:
    """A rebalance needs no care here: a record that two consumers store is stored once."""

    def __init__(
        self, client: BatchConsumer, writer: ThreadPoolExecutor, stores: dict[str, TopicStore], batch_bytes: int
    ) -> None:
        self._client = client
        self._writer = writer
        self._stores = stores
        self._batch_bytes = batch_bytes
        # The stages that a record passes.
        self._fetched: deque[Batch] = deque()
        self._gathered: _Gathered | None = None
        self._writing: tuple[_Gathered, Future[None]] | None = None
        self._stored: dict[TopicPartition, int] = {}
        self._lags: set[TopicPartition] = set()

    def run(self, stopping: threading.Event) -> None:
        commit_due = lag_due = 0.0
        while not stopping.is_set():
            more_waits = not self._is_full() and self._gather()
            self._collect(_POLL_MILLIS / 1000 if self._is_full() else 0)
            if self._gathered and not self._writing:
                overdue = time.monotonic() > self._gathered.since + _LONGEST_GATHERING_SECONDS
                if overdue or not more_waits:
                    self._writing = self._gathered, self._writer.submit(self._store, self._gathered)
                    self._gathered = None
            if self._stored and time.monotonic() > commit_due:
                self._commit()
                commit_due = time.monotonic() + _COMMIT_SECONDS
            if time.monotonic() > lag_due:
                self._report_lag()
                lag_due = time.monotonic() + _LAG_SECONDS
        try:
            self._collect(None)
        finally:
            self._commit()

    def _is_full(self) -> bool:
        return self._gathered is not None and self._gathered.size >= self._batch_bytes

    def _gather(self) -> bool:
        """Decodes one chunk. Returns whether more records are known to wait."""
        if not self._fetched:
            for batches in self._client.poll(_POLL_MILLIS).values():
                self._fetched += batches
            if not self._fetched:
                return False
        gathered = self._gathered = self._gathered or _Gathered()
        chunk = take_chunk(self._fetched)
        decoded = decode_chunk(chunk)
        _RECORDS.labels(chunk.topic).inc(len(chunk.records))
        gathered.parts[chunk.topic].append(decoded)
        gathered.size += int(decoded.events.estimated_size())
        gathered.size += sum(_REJECT_BYTES + len(reject.payload) for reject in decoded.rejects)
        for partition, offsets in chunk.offsets.items():
            gathered.first_offsets.setdefault(TopicPartition(chunk.topic, partition), offsets.start)
            gathered.next_offsets[TopicPartition(chunk.topic, partition)] = offsets.stop
        return bool(self._fetched) or self._client.is_behind()

    def _store(self, gathered: _Gathered) -> None:
        while gathered.parts:
            topic, parts = gathered.parts.popitem()
            self._stores[topic].store(parts[0] if len(parts) == 1 else Decoded.merge(parts))

    def _collect(self, seconds: float | None) -> None:
        """Notes the offsets of the write in progress, if it ends in that time."""
        if self._writing and wait([self._writing[1]], seconds).done:
            (gathered, write), self._writing = self._writing, None
            write.result()
            self._stored |= gathered.next_offsets

    def _commit(self) -> None:
        assigned = self._client.assignment()
        offsets = {each: OffsetAndMetadata(offset, "", -1) for each, offset in self._stored.items() if each in assigned}
        try:
            self._client.commit(offsets, REQUEST_MILLIS)
            self._stored.clear()
        except KafkaError as error:  # Usual during a rebalance. At worst the records are read again.
            _log.info("offsets were not committed", extra={"cause": type(error).__name__})

    def _report_lag(self) -> None:
        """Asks the brokers, because nothing is fetched while the database is down."""
        assigned = self._client.assignment()
        for gone in self._lags - assigned:
            _LAG.remove(*gone)
        self._lags &= assigned
        unstored = {TopicPartition(*batch[:2]): batch.wanted_offset for batch in reversed(self._fetched)}
        for stage in (self._gathered, self._writing and self._writing[0]):
            unstored |= stage.first_offsets if stage else {}
        try:
            ends = self._client.end_offsets(list(assigned), REQUEST_MILLIS)
        except KafkaError:
            _ERRORS.inc()
            return
        for partition, offset in (self._client.positions() | unstored).items():
            if partition in ends:
                _LAG.labels(*partition).set(max(0, ends[partition] - offset))
                self._lags.add(partition)

"""Stores decoded records: waits out the database's troubles, and sets aside a record that causes its own."""

import logging
import threading

import grpc
import polars as pl
import psycopg
from prometheus_client import Counter

from waypost_log_ingest.events import Decoded, Reject
from waypost_log_ingest.kafka.decoding import FAULTS, replayable_rejects, report_fault
from waypost_log_ingest.kafka.records import partition_and_offset
from waypost_log_ingest.recorder import Recorder

_log = logging.getLogger(__name__)

_EVENTS = Counter("waypost_kafka_events", "Events stored from Kafka, repeats included", ["topic"])
_REJECTS = Counter("waypost_kafka_rejects", "Records and events from Kafka that became dead letters", ["topic"])
_RETRIES = Counter("waypost_kafka_store_retries", "Attempts to store that the database refused")
_LONGEST_WAIT_SECONDS = 5


class StoppedError(Exception):
    """The server stopped while the database was away."""


class TopicStore:
    def __init__(self, recorder: Recorder, topic: str, source: str, stopping: threading.Event) -> None:
        self._recorder = recorder
        self._topic = topic
        self._source = source
        self._stopping = stopping
        self._events, self._rejects = _EVENTS.labels(topic), _REJECTS.labels(topic)

    def store(self, decoded: Decoded) -> None:
        """When it returns, each record is durable, as events or as a dead letter."""
        if (fault := self._attempt(decoded)) is None:
            return
        places = sorted({*decoded.events["line"].unique().to_list(), *(reject.line for reject in decoded.rejects)})
        if len(places) > 1:
            middle = places[len(places) // 2]
            early = pl.col("line") < middle
            self.store(Decoded(decoded.events.filter(early), [it for it in decoded.rejects if it.line < middle]))
            self.store(Decoded(decoded.events.filter(~early), [it for it in decoded.rejects if it.line >= middle]))
            return
        cause = report_fault("storing", fault)
        try:
            replayable = [*decoded.rejects, *replayable_rejects(decoded.events, cause)]
        except FAULTS:
            replayable = []
        if replayable and self._attempt(Decoded(rejects=replayable)) is None:
            return
        if fault := self._attempt(Decoded(rejects=[Reject(place, cause) for place in places])):
            raise fault  # Nothing at all can be stored, so the record is not to blame.

    def _attempt(self, decoded: Decoded) -> BaseException | None:
        """Returns the fault, if the records may have caused it."""
        wait = 0.1
        while True:
            try:
                receipt = self._recorder.record(decoded, self._locate, self._source)
            except FAULTS as fault:
                if not _lies_with_database(fault):
                    return fault
                _RETRIES.inc()
                _log.warning("events from Kafka wait for the database", extra={"cause": str(fault).partition("\n")[0]})
            else:
                self._events.inc(receipt.recorded)
                self._rejects.inc(len(receipt.rejects))
                return None
            if self._stopping.wait(wait):
                raise StoppedError
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    def _locate(self, place: int) -> tuple[str, int]:
        partition, offset = partition_and_offset(place)
        return f"kafka:{self._topic}/{partition}", offset


def _lies_with_database(fault: BaseException) -> bool:
    if isinstance(fault, grpc.RpcError):
        return fault.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DATA_LOSS)
    # Such as a missing privilege, or a server that is read-only during a failover.
    return isinstance(fault, psycopg.ProgrammingError | psycopg.InternalError)

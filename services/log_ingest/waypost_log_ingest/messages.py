"""Stored rows as protobuf messages."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from waypost.log_ingest.v1.event_pb2 import Event, EventKind
from waypost.log_ingest.v1.log_ingest_pb2 import Span, Viewing
from waypost_log_ingest.playback.joining import SPAN

_TIME_FIELDS = {"time": "event_time", "start": "start_time", "end": "end_time", "received": "receive_time"}


def viewing_messages(viewings: pl.DataFrame) -> Iterator[Viewing]:
    for fields in _fields(viewings.drop("learner_id")):
        spans = np.frombuffer(fields.pop("spans", b""), SPAN).astype(float).round(3).tolist()
        yield Viewing(**fields, spans=[Span(start=start, end=end) for start, end in spans])


def event_messages(events: pl.DataFrame) -> Iterator[Event]:
    for fields in _fields(events.drop("id", "received", strict=False)):
        yield Event(kind=EventKind.Value(f"EVENT_KIND_{fields.pop('kind').upper()}"), **fields)


def timestamp(millis: int) -> Any:
    return {"seconds": millis // 1000, "nanos": millis % 1000 * 1_000_000}


def _fields(rows: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in rows.iter_rows(named=True):
        yield {
            _TIME_FIELDS.get(name, name): timestamp(value) if name in _TIME_FIELDS else value
            for name, value in row.items()
            if value is not None
        }

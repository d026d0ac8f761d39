"""Waypost's own protobuf events."""

from collections.abc import Sequence

import polars as pl

from waypost.log_ingest.v1.event_pb2 import Event, EventKind
from waypost_log_ingest.events import SCHEMA, Decoded

_TIME_COLUMNS = {"event_time": "time", "start_time": "start", "end_time": "end"}
_KINDS = {number: name.removeprefix("EVENT_KIND_").lower() for name, number in EventKind.items() if number}


def decode_events(events: Sequence[Event]) -> Decoded:
    """Each event's line is its index."""
    rows = []
    for line, event in enumerate(events):
        row = {"line": line}
        for field, value in event.ListFields():
            if field.name in _TIME_COLUMNS:
                row[_TIME_COLUMNS[field.name]] = max(min(value.seconds, 2**40), -(2**40)) * 1000 + value.nanos // 10**6
            else:
                row[field.name] = _KINDS.get(value) if field.name == "kind" else value
        rows.append(row)
    return Decoded(pl.DataFrame(rows, SCHEMA))

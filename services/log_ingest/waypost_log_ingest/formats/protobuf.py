"""Waypost's own protobuf events, decoded in columns.

Serializers write each field once, in the order of their numbers, so one pass over the fields reads all events together.
An event that is laid out otherwise, or has unknown fields, is first rewritten by the protobuf library, which also
decides what is valid.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from waypost.log_ingest.v1.event_pb2 import Event, EventBatch, EventKind
from waypost_log_ingest.events import KIND, SCHEMA, Decoded, Reject
from waypost_log_ingest.formats import wire
from waypost_log_ingest.formats.wire import Integers

BATCH_TAG = b"\xa2\x06"  # EventBatch.events
MAX_BATCH_EVENTS = 100_000

_COLUMNS = {"event_time": "time", "start_time": "start", "end_time": "end"}
_KINDS = pl.Series([None, *(name.removeprefix("EVENT_KIND_").lower() for name in EventKind.keys()[1:])], dtype=KIND)
_WIRE_TYPES = {FieldDescriptor.TYPE_DOUBLE: 1, FieldDescriptor.TYPE_STRING: 2, FieldDescriptor.TYPE_MESSAGE: 2}
_INVALID = "it is not JSON, nor a protobuf Event or EventBatch"


def decode_events(events: Sequence[Event]) -> Decoded:
    """Each event's line is its index."""
    return decode_serialized(*wire.packed([event.SerializeToString() for event in events]), np.arange(len(events)))


def decode_serialized(data: bytes, starts: Integers, ends: Integers, lines: Integers) -> Decoded:
    """Decodes the Events at these spans, which are in rising order."""
    if not len(lines):
        return Decoded()
    try:
        events, regular = _read_events(data, starts, ends, lines)
    except ValueError:  # Some text is not UTF-8.
        regular = np.zeros(len(lines), np.bool_)
    if regular.all():
        return Decoded(events)
    values, kept = [], np.ones(len(lines), np.bool_)
    for row, (start, end, is_regular) in enumerate(zip(starts.tolist(), ends.tolist(), regular.tolist(), strict=True)):
        try:
            values.append(data[start:end] if is_regular else _rewritten(data[start:end]))
        except DecodeError:
            kept[row] = False
    rejects = [Reject(line, _INVALID) for line in np.unique(lines[~kept]).tolist()]
    return Decoded(_read_events(*wire.packed(values), lines[kept])[0], rejects) if values else Decoded(rejects=rejects)


def decode_batches(data: bytes, starts: Integers, ends: Integers, lines: Integers) -> Decoded:
    """The same for EventBatches. Each event gets its batch's line."""
    batch, event_starts, event_ends, regular = _find_events(data, starts, ends)
    too_large = np.bincount(batch, minlength=len(lines)) > MAX_BATCH_EVENTS
    kept = (regular & ~too_large)[batch]
    decoded = decode_serialized(data, event_starts[kept], event_ends[kept], lines[batch[kept]])
    values: list[bytes] = []
    sizes = np.zeros(len(lines), np.int64)
    for row in np.flatnonzero(~regular & ~too_large).tolist():
        try:
            events = EventBatch.FromString(data[starts[row] : ends[row]]).events
        except DecodeError:
            decoded.rejects.append(Reject(int(lines[row]), _INVALID))
            continue
        too_large[row] = len(events) > MAX_BATCH_EVENTS
        if not too_large[row]:
            values += (event.SerializeToString() for event in events)
            sizes[row] = len(events)
    decoded.rejects += (
        Reject(line, f"it holds over {MAX_BATCH_EVENTS:,} events") for line in lines[too_large].tolist()
    )
    return Decoded.merge([decoded, decode_serialized(*wire.packed(values), lines.repeat(sizes))]) if values else decoded


def _find_events(
    data: bytes, starts: Integers, ends: Integers
) -> tuple[Integers, Integers, Integers, NDArray[np.bool_]]:
    """Each event's batch, start and end, and which batches are exactly filled by the events found.

    Following the lengths would take a step for each event. So this takes every place that looks like an event's tag,
    keeps those that another leads to, and checks that they form a chain.
    """
    octets = np.frombuffer(data, np.uint8)
    tags = np.flatnonzero(octets[:-1] == BATCH_TAG[0])
    tags = tags[(octets[tags + 1] == BATCH_TAG[1]) & (tags >= starts[0])]
    batch = np.arange(len(starts)).repeat(np.diff(np.searchsorted(tags, starts), append=len(tags)))
    length, event_starts = wire.lengths(data, tags + len(BATCH_TAG))
    event_ends = event_starts + length
    inside = event_ends <= ends[batch]
    reached = np.zeros(len(data) + 1, np.bool_)
    reached[starts] = reached[event_ends[inside]] = True
    kept = reached[tags] & inside
    tags, batch, event_starts, event_ends = (each[kept] for each in (tags, batch, event_starts, event_ends))
    regular = np.bincount(batch, event_ends - tags, len(starts)) == ends - starts
    regular[batch[1:][tags[1:] < event_ends[:-1]]] = False
    return batch, event_starts, event_ends, regular


def _rewritten(value: bytes) -> bytes:
    event = Event.FromString(value)
    event.DiscardUnknownFields()
    return event.SerializeToString()


def _read_events(
    data: bytes, starts: Integers, ends: Integers, lines: Integers
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """Also tells which events were laid out as expected; the other rows are meaningless."""
    fields, regular = _read_fields(Event.DESCRIPTOR, data or b"\0", starts, ends)
    columns = {"line": pl.Series(lines), "kind": _KINDS.clear(len(lines))}
    for name, (values, present) in fields.items():
        if name == "kind":
            number = values.astype(np.int32) * present
            columns[name] = _KINDS.gather(number * ((number > 0) & (number < len(_KINDS))))
        else:
            column = _COLUMNS.get(name, name)
            series = pl.Series(values) if present.all() else pl.Series(values).set(pl.Series(~present), None)
            columns[column] = series.cast(SCHEMA[column])
    return pl.DataFrame(columns), regular


def _read_fields(
    message: Any, data: bytes, position: Integers, ends: Integers
) -> tuple[dict[str, tuple[Any, NDArray[np.bool_]]], NDArray[np.bool_]]:
    """For each field that occurs, its values and which messages have it."""
    fields: dict[str, tuple[Any, NDArray[np.bool_]]] = {}
    regular = np.ones(len(position), np.bool_)
    tag, at = wire.varints(data, position)
    unfinished = position < ends
    for field in sorted(message.fields, key=lambda field: field.number):
        present = unfinished & (tag == field.number << 3 | _WIRE_TYPES.get(field.type, 0))
        if not present.any():
            continue
        values: Any
        if field.type == FieldDescriptor.TYPE_DOUBLE:
            values, after = wire.doubles(data, at), at + 8
        elif field.type in _WIRE_TYPES:
            length, start = wire.lengths(data, at)
            after = start + length
            start = np.minimum(start, ends)
            end = np.minimum(start + length * present, ends)
            if field.type == FieldDescriptor.TYPE_STRING:
                values = wire.texts(data, start, end)
            else:
                values, regular_times = _read_times(field.message_type, data, start, end)
                regular &= regular_times
        else:
            values, after = wire.varints(data, at)
        fields[field.name] = values, present
        position = after if present.all() else np.where(present, after, position)
        unfinished = position < ends
        if not unfinished.any():
            break
        tag, at = wire.varints(data, position)
    return fields, regular & (position == ends)


def _read_times(message: Any, data: bytes, starts: Integers, ends: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    fields, regular = _read_fields(message, data, starts, ends)
    nothing = np.zeros(len(starts), np.int64), False
    seconds, nanos = (np.multiply(*fields.get(name, nothing)) for name in ("seconds", "nanos"))
    return seconds.clip(-(2**40), 2**40) * 1000 + nanos.astype(np.int32) // 10**6, regular

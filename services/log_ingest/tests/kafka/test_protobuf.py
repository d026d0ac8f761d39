"""The columnar decoder agrees with the protobuf library on any bytes."""

import struct

import numpy as np
import polars as pl
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from waypost.log_ingest.v1.event_pb2 import Event, EventBatch, EventKind
from waypost_log_ingest.events import SCHEMA, column
from waypost_log_ingest.formats.protobuf import MAX_BATCH_EVENTS, decode_batches, decode_serialized
from waypost_log_ingest.formats.wire import packed

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

TIMES = {"event_time": "time", "start_time": "start", "end_time": "end"}
KINDS = {number: name.removeprefix("EVENT_KIND_").lower() for name, number in EventKind.items() if number}

times = st.fixed_dictionaries({"seconds": st.integers(-(2**63), 2**63 - 1), "nanos": st.integers(-(2**31), 2**31 - 1)})
values = {
    "double": st.floats(),
    "string": st.text(max_size=5) | st.just("é" * 100),
    "int64": st.integers(-(2**63), 2**63 - 1),
    "bool": st.booleans(),
    "enum": st.integers(-1, 14),
    "message": times | st.just({}),
}
TYPES = {1: "double", 3: "int64", 8: "bool", 9: "string", 11: "message", 14: "enum"}
fields = {field.name: values[TYPES[field.type]] for field in Event.DESCRIPTOR.fields}
events = st.fixed_dictionaries({}, optional=fields).map(lambda chosen: Event(**chosen))
serialized = events.map(Event.SerializeToString)
batches = st.lists(events, max_size=3).map(lambda some: EventBatch(events=some).SerializeToString())
UNKNOWN_FIELD = b"\xf8\x07\x01"


@st.composite
def mangled(draw, whole):
    value = draw(whole)
    at = draw(st.integers(0, len(value)))
    changed = value[:at] + draw(st.binary(min_size=1, max_size=2)) + value[at + 1 :]
    return draw(st.sampled_from([value, value, value[:at], changed, value + draw(whole), value + UNKNOWN_FIELD]))


def row_of(line, event):
    row = {"line": line}
    for field, value in event.ListFields():
        if field.name in TIMES:
            row[TIMES[field.name]] = max(min(value.seconds, 2**40), -(2**40)) * 1000 + value.nanos // 10**6
        else:
            row[field.name] = KINDS.get(value) if field.name == "kind" else value
    return row


def check(decode, records, parse):
    decoded = decode(*packed(records), np.arange(len(records)))
    rows, invalid = [], set()
    for line, record in enumerate(records):
        try:
            rows += [row_of(line, event) for event in parse(record)]
        except DecodeError:
            invalid.add(line)
    assert {reject.line for reject in decoded.rejects} == invalid
    # The good events of a batch are kept even if the library refuses the whole.
    found = decoded.events.with_columns(column(decoded.events, name) for name in SCHEMA).select(*SCHEMA)
    found = found.filter(~pl.col("line").is_in(invalid)).sort("line", maintain_order=True)
    assert_frame_equal(found, pl.DataFrame(rows, SCHEMA), check_exact=True)


@quick
@given(st.lists(mangled(serialized) | st.binary(max_size=12), min_size=1, max_size=5))
def test_events(records):
    check(decode_serialized, records, lambda record: [Event.FromString(record)])


@quick
@given(st.lists(mangled(batches), min_size=1, max_size=3))
def test_batches(records):
    check(decode_batches, records, lambda record: EventBatch.FromString(record).events)


def test_bytes_inside_an_event_that_look_like_a_chain_of_events_are_not_taken_for_one():
    (position,) = struct.unpack("<d", b"\xa2\x06\x00\xa2\x06\x00\x00\x40")
    tricky = EventBatch(events=[Event(position=position), Event(learner_id="¢\x06\x00")]).SerializeToString()
    plain = EventBatch(events=[Event(position=1)]).SerializeToString()
    check(decode_batches, [plain, tricky, plain], lambda record: EventBatch.FromString(record).events)


def test_a_batch_past_the_limit_is_refused():
    decoded = decode_batches(*packed([b"\xa2\x06\x00" * (MAX_BATCH_EVENTS + 1)]), np.array([7]))
    assert decoded.events.is_empty()
    assert [reject[:2] for reject in decoded.rejects] == [(7, "it holds over 100,000 events")]

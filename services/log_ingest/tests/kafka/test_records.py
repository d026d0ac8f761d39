"""Record batches, made by kafka-python's own writer."""

from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from waypost_log_ingest.kafka import records as opening
from waypost_log_ingest.kafka.decoding import decode_chunk
from waypost_log_ingest.kafka.fetching import _PartitionBatches
from waypost_log_ingest.kafka.records import partition_and_offset, take_chunk

contents = st.none() | st.sampled_from([0, 1, 55, 56, 57, 58, 70, 8180, 8190, 9000]).map(lambda size: b"\xff" * size)
records = st.tuples(st.integers(0, 2**45), contents, contents, st.sampled_from([[], [("trace", b"\x80")]]))


def batch_of(base_offset, some, codec=0, step=1):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 2**30)
    for index, record in enumerate(some):
        builder.append(index * step, *record)
    return bytearray(base_offset.to_bytes(8) + builder.build()[8:])


def fetch(data, offset=0, last_damaged=None):
    last_damaged = {} if last_damaged is None else last_damaged
    part = _PartitionBatches(last_damaged, offset, TopicPartition("topic", 3), MemoryRecords(bytes(data)))
    batches = deque(part.take())
    return take_chunk(batches) if batches else None, part.next_fetch_offset


def rows(chunk):
    found = chunk.records
    spans = zip(found.places.tolist(), found.timestamps.tolist(), found.starts, found.ends, strict=True)
    return [(*partition_and_offset(place), time, found.data[start:end]) for place, time, start, end in spans]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.lists(records, min_size=1, max_size=4), st.integers(0, 4)), min_size=1, max_size=3))
def test_every_record_is_found_whatever_its_codec_size_and_gaps_left_by_compaction(batches):
    data = b"".join(batch_of(1000 * at, some, codec, step=70) for at, (some, codec) in enumerate(batches))
    assert rows(fetch(data)[0]) == [
        (3, 1000 * at + 70 * index, time, value or b"")
        for at, (some, _) in enumerate(batches)
        for index, (time, _, value, _) in enumerate(some)
    ]


def test_reading_may_start_inside_a_batch_and_ignores_one_that_is_cut_short():
    three = [(5, None, value, []) for value in (b"a", b"b", b"c")]
    chunk, position = fetch(batch_of(0, three) + batch_of(3, three)[:-1], offset=1)
    assert (rows(chunk), chunk.offsets, position) == ([(3, 1, 5, b"b"), (3, 2, 5, b"c")], {3: range(1, 3)}, 3)


def test_a_damaged_batch_is_fetched_again_and_then_set_aside():
    damaged, last_damaged = batch_of(10, [(5, None, b"a", [])] * 2), {}
    damaged[24] ^= 1  # In its count of offsets.
    data = damaged + batch_of(12, [(5, None, b"b", [])])
    assert fetch(data, 10, last_damaged) == (None, 10)
    chunk, position = fetch(data, 10, last_damaged)
    assert (rows(chunk), position) == ([(3, 12, 5, b"b")], 13)
    assert [partition_and_offset(place) for place in chunk.unreadable] == [(3, 10)]


@pytest.mark.parametrize("codec", range(5))
def test_a_batch_that_opens_past_the_limit_is_set_aside(codec, monkeypatch):
    monkeypatch.setattr(opening, "MAX_BATCH_BYTES", 200_000)
    chunk, _ = fetch(batch_of(0, [(5, None, bytes(10**6), [])], codec) + batch_of(1, [(5, None, b"b", [])], codec))
    assert rows(chunk) == [(3, 1, 5, b"b")]
    assert "over 200,000 bytes" in "".join(chunk.unreadable.values())


def test_an_untimed_event_in_a_record_without_a_timestamp_is_rejected_without_its_addresses():
    comment = b'{"learner_id": "ann", "course_id": "c", "kind": "comment", "text": "ann@example.org"}'
    decoded = decode_chunk(fetch(batch_of(0, [(-1, None, comment, [])]))[0])
    [reject] = decoded.rejects
    assert (decoded.events.height, reject.learner_id) == (0, "ann")
    assert "[address]" in reject.payload

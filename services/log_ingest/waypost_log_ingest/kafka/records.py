"""Finds the records inside Kafka's record batches (message format 2), as columns."""

import gzip
import io
from collections import deque
from dataclasses import dataclass
from typing import Any

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
import zstandard
from kafka.codec import snappy_decode

from waypost_log_ingest.formats import wire
from waypost_log_ingest.formats.wire import Integers
from waypost_log_ingest.kafka.fetching import Batch

MAX_BATCH_BYTES = 64 * 2**20
# Enough for NumPy to pay off, and little enough for the columns to stay in the processor's cache.
_CHUNK_BYTES = 2 * 2**20
_OFFSET_BITS = 48
_SNAPPY = 2
_READERS: dict[int, Any] = {
    1: gzip.open,
    3: lz4.frame.open,
    4: lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}


@dataclass
class Records:
    """Their values are spans of `data`. A place is a partition and an offset in one number."""

    data: bytes
    starts: Integers
    ends: Integers
    places: Integers
    timestamps: Integers

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | np.ndarray) -> "Records":
        return Records(self.data, self.starts[rows], self.ends[rows], self.places[rows], self.timestamps[rows])


@dataclass
class Chunk:
    """Consecutive batches of one topic."""

    topic: str
    records: Records
    unreadable: dict[int, str]  # Causes, by place.
    offsets: dict[int, range]  # By partition.


def place_of(partition: int, offset: int) -> int:
    return partition << _OFFSET_BITS | offset


def partition_and_offset(place: int) -> tuple[int, int]:
    return divmod(place, 1 << _OFFSET_BITS)


def take_chunk(batches: deque[Batch]) -> Chunk:
    """Removes the first batches from the queue and opens them."""
    topic, size = batches[0].topic, 0
    bodies, positions, headers, unreadable = [], [], [], {}
    first_offsets: dict[int, int] = {}
    next_offsets: dict[int, int] = {}
    while batches and batches[0].topic == topic and size < _CHUNK_BYTES:
        batch = batches.popleft()
        first_offsets.setdefault(batch.partition, batch.wanted_offset)
        next_offsets[batch.partition] = batch.offset + 1
        wanted = place_of(batch.partition, batch.wanted_offset)
        if batch.damaged:
            unreadable[wanted] = "the record batch that starts here fails its checksum, or predates Kafka 0.11"
        if (header := batch.content) is None:
            continue
        try:
            body = _decompressed(batch.body, header.compression_type)
            found = _record_positions(body)
        except Exception:  # Each codec has errors of its own.
            unreadable[wanted] = f"the record batch that starts here is malformed, or over {MAX_BATCH_BYTES:,} bytes"
            continue
        by_broker = header.timestamp_type == header.LOG_APPEND_TIME
        timestamp = header.max_timestamp if by_broker else header.first_timestamp
        headers.append((len(found), size, place_of(batch.partition, header.base_offset), wanted, timestamp, by_broker))
        bodies.append(body)
        positions += found
        size += len(body)
    records = _records(b"".join(bodies), np.array(positions, np.int64), np.array(headers, np.int64).reshape(-1, 6))
    offsets = {partition: range(first, next_offsets[partition]) for partition, first in first_offsets.items()}
    return Chunk(topic, records, unreadable, offsets)


def _decompressed(body: bytes, codec: int) -> bytes:
    """Stops at the limit, which kafka-python's own functions would not."""
    if codec == _SNAPPY:  # The format cannot expand much.
        body = snappy_decode(body)
    elif codec:
        parts = bytearray()
        with _READERS[codec](io.BytesIO(body)) as reader:
            while len(parts) <= MAX_BATCH_BYTES and (part := reader.read(2**17)):
                parts += part
        body = bytes(parts)
    if len(body) > MAX_BATCH_BYTES:
        raise ValueError("too large")
    return body


def _record_positions(body: bytes) -> list[int]:
    """The only work that is done record by record. Each begins with its length, as a zigzag varint."""
    positions, position, end = [], 0, len(body)
    while position < end:
        positions.append(position)
        length = body[position]
        if length < 128:
            position += (length >> 1) + 1
        elif (high := body[position + 1]) < 128:
            position += (length >> 1) + (high << 6) - 62
        else:
            length, position = wire.varint(body, position)
            position += length >> 1
    if position != end:
        raise ValueError("a record runs past its batch")
    return positions


def _records(data: bytes, positions: Integers, headers: Integers) -> Records:
    """The broker checked each record's inner layout when it took the batch, and the checksum shows it unchanged."""
    body_start, base_place, wanted, timestamp, by_broker = headers[:, 1:].T.repeat(headers[:, 0], axis=1)
    length, at = _signed(data, positions + body_start)
    record_end = at + length
    timestamp_delta, at = _signed(data, at + 1)  # After a byte of attributes.
    offset_delta, at = _signed(data, at)
    key_length, at = _signed(data, at)
    value_length, at = _signed(data, at + key_length.clip(0))  # A length of -1 means null.
    starts = at.clip(positions + body_start, record_end)
    ends = (at + value_length).clip(starts, record_end)
    records = Records(data, starts, ends, base_place + offset_delta, timestamp + timestamp_delta * (1 - by_broker))
    return records[records.places >= wanted]


def _signed(data: bytes, positions: Integers) -> tuple[Integers, Integers]:
    zigzag, after = wire.varints(data, positions)
    return (zigzag >> 1) ^ -(zigzag & 1), after

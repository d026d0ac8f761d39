"""Reads the same field of many binary records at once. Positions past the end of the data are safe to read."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_BEYOND = 2**40  # Past any buffer, yet sums of a few do not overflow.


def varint(data: bytes, position: int) -> tuple[int, int]:
    """One length, and the position after it. Raises IndexError if it has no end."""
    value = 0
    for shift in range(0, 35, 7):
        value |= (data[position] & 127) << shift
        position += 1
        if data[position - 1] < 128:
            return value, position
    raise IndexError


def varints(data: bytes, positions: Integers) -> tuple[Integers, Integers]:
    """The values, and the positions after them."""
    octets = np.frombuffer(data, np.uint8)
    octet = octets.take(positions, mode="clip")
    values, after = (octet & 127).astype(np.int64), positions + 1
    continues = octet > 127
    for shift in range(7, 70, 7):
        if not continues.any():
            return values, after
        octet = octets.take(after, mode="clip") * continues
        values |= (octet & 127).astype(np.int64) << shift
        after += continues
        continues = octet > 127
    return values, after + continues * _BEYOND


def lengths(data: bytes, positions: Integers) -> tuple[Integers, Integers]:
    """As `varints`, for values that are added to positions."""
    values, after = varints(data, positions)
    return np.minimum(values.view(np.uint64), _BEYOND).view(np.int64), after


def doubles(data: bytes, positions: Integers) -> NDArray[np.float64]:
    data = data.ljust(8)
    at_every_byte: NDArray[np.float64] = np.ndarray(len(data) - 7, "<f8", data, strides=1)
    return at_every_byte[np.minimum(positions, len(data) - 8)]


def texts(data: bytes, starts: Integers, ends: Integers) -> pl.Series:
    """For spans in rising order. An empty one gives null. Raises ValueError unless all are UTF-8."""
    bounds = np.stack([starts, ends], axis=1)
    buffers: list[Any] = [None, pa.py_buffer(bounds.data), pa.py_buffer(data)]
    spans_and_gaps = pa.Array.from_buffers(pa.large_binary(), bounds.size - 1, buffers)
    spans: Any = pa.array(np.arange(0, bounds.size, 2), mask=starts == ends)
    return pl.Series(spans_and_gaps.take(spans).cast(pa.large_string()))


def packed(values: list[bytes]) -> tuple[bytes, Integers, Integers]:
    """The values end to end, with where each starts and ends."""
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    ends = sizes.cumsum()
    return b"".join(values), ends - sizes, ends

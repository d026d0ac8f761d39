"""The fast path: a column that a program wrote is converted whole by Arrow, with no look at single cells."""

from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import compute

from waypost_tables.batch import Column


def is_plain(cells: Column) -> bool:
    """Whether all cells are ASCII with nothing to trim, undo or suspect: no space, control, quote, # or +."""
    return _all_between(cells, ",", "~") and compute.min(compute.binary_length(cells)).as_py() != 0


def numbers(cells: Column, *, exponents: bool = True) -> pl.Series | None:
    """The cells as floats, if all are written as programs write numbers."""
    return _cast(cells, pa.float64()) if _all_between(cells, "+", "e" if exponents else "9") else None


def iso_times(cells: Column) -> pl.Series | None:
    """The cells as datetimes, if all are ISO 8601 times and either all or none have a zone. Not for dates alone."""
    if not _is_text(cells) or (compute.min(compute.binary_length(cells)).as_py() or 0) <= len("2026-03-31"):
        return None
    zoned = _cast(cells, pa.timestamp("us", "UTC"))
    return _cast(cells, pa.timestamp("us")) if zoned is None else zoned


def _is_text(cells: Column) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _all_between(cells: Column, low: str, high: str) -> bool:
    if not _is_text(cells):
        return False
    contents = (np.frombuffer(memoryview(chunk.buffers()[2] or b""), np.uint8) for chunk in cells.chunks)
    return all(ord(low) <= data.min() and data.max() <= ord(high) for data in contents if data.size)


def _cast(cells: Column, target: pa.DataType) -> pl.Series | None:
    with suppress(pa.ArrowInvalid):
        cells.slice(0, 16).cast(target)  # Failing on every cell of a long column is slow.
        return pl.Series(cells.cast(target))
    return None

"""Parquet. Columns keep their types; a row's line is its number, from 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from waypost_tables import files, limits
from waypost_tables.batch import LINE, Block, Cells
from waypost_tables.formats.grid import column_names
from waypost_tables.options import TableError

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FARTHEST_SECOND = 10**12


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with files.unpacked(path) as file:
            yield parquet.ParquetFile(file, buffer_size=limits.MB, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise TableError(f"the Parquet file is damaged or cut short ({error})") from error


def open_parquet(path: Path) -> Cells:
    with _opened(path) as file:
        fields = file.schema_arrow.names
    field_of = dict(zip(column_names(fields), fields, strict=True))

    def read(wanted: Sequence[str]) -> Iterator[Block]:
        line = 1
        with _opened(path) as file:
            for batch in file.iter_batches(limits.batch_rows(len(wanted)), columns=[field_of[n] for n in wanted]):
                columns = [_portable(batch[field_of[name]]) for name in wanted]
                lines = pa.array(np.arange(line, line + len(batch)))
                yield Block(pa.table([*columns, lines], names=[*wanted, LINE]), [])
                line += len(batch)

    return Cells(list(field_of), read)


def _portable(column: "pa.Array[Any]") -> "pa.Array[Any]":
    """Recasts what Polars would misread or refuse: UUIDs, zones such as +05:30, and databases' infinite times."""
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if not isinstance(column.type, pa.TimestampType):
        return column
    unit = column.type.unit
    times = column.cast(pa.timestamp(unit, "UTC")) if column.type.tz else column
    ticks = column.cast(pa.int64())
    if max(compute.max(ticks).as_py() or 0, -(compute.min(ticks).as_py() or 0)) > _FARTHEST_SECOND * _PER_SECOND[unit]:
        return times.cast(pa.string())
    return times

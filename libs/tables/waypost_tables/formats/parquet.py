"""Parquet. Columns keep their types; a row's line is its number, from 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from waypost_tables import files, limits
from waypost_tables.batch import LINE, Cells, Rows
from waypost_tables.formats.grid import column_names
from waypost_tables.options import TableError


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with files.unpacked(path) as file:
            yield parquet.ParquetFile(file, buffer_size=limits.MB, pre_buffer=False)
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        raise TableError(f"the Parquet file is damaged or cut short ({error})") from error


def open_parquet(path: Path) -> Cells:
    with _opened(path) as file:
        fields = file.schema_arrow.names
    field_of = dict(zip(column_names(fields), fields, strict=True))

    def read(wanted: Sequence[str]) -> Iterator[Rows]:
        line = 1
        with _opened(path) as file:
            for batch in file.iter_batches(limits.batch_rows(len(wanted)), columns=[field_of[n] for n in wanted]):
                columns = [pl.Series(name, batch[field_of[name]]) for name in wanted]
                yield Rows(pl.DataFrame([*columns, pl.int_range(line, line + len(batch), eager=True).alias(LINE)]))
                line += len(batch)

    return Cells(list(field_of), read)

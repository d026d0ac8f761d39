"""Writes rows as a readable table, CSV, JSON or Parquet, a frame at a time."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from waypost_tables.aligned import aligned
from waypost_tables.formulas import guard
from waypost_tables.kinds import NO_LIST
from waypost_tables.options import Output, TableError

_HELD_ROWS = 10_000
_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"


def write_rows(frames: Iterable[pl.DataFrame], output: Output, file: Path | None = None) -> None:
    """Streams frames of one schema to standard output, or to a file that appears only once it is whole.

    The first frame gives the header, so pass an empty one for an empty result.
    """
    if file is not None:
        with replacing(file) as sink:
            write_into(frames, output, sink)
        return
    if output == Output.parquet and sys.stdout.isatty():
        raise TableError("Parquet is not for a terminal; send it to a file")
    try:
        sys.stdout.flush()
        write_into(frames, output, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader, such as head, has all it wants. Python flushes once more at exit, which must not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    try:
        if file.exists() and not file.is_file():  # A pipe or a device cannot be replaced.
            with file.open("wb") as sink:
                yield sink
            return
        target = file.resolve()
        with tempfile.TemporaryDirectory(prefix=".waypost-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as sink:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield sink
            draft.replace(target)
    except OSError as error:
        raise TableError(f"{file}: cannot be written: {error.strerror or error}") from error


def write_into(frames: Iterable[pl.DataFrame], output: Output, sink: IO[bytes]) -> None:
    rest = _gathered(frames)
    first = next(rest, pl.DataFrame())
    frames = chain([first], (frame[first.columns] for frame in rest))
    if output == Output.parquet:
        _write_parquet(frames, first, sink)
        return
    if output == Output.json:
        pieces = _json(frames)
    elif output == Output.csv:
        pieces = (_csv(frame, header=number == 0) for number, frame in enumerate(frames) if frame.width)
    else:
        pieces = aligned(_flattened(frame) for frame in frames if frame.width)
    for piece in pieces:
        sink.write(piece.encode())


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins small frames, which are slow to write one by one and whose columns would not line up."""
    held, rows = [], 0
    for frame in frames:
        held.append(frame)
        rows += frame.height
        if rows >= _HELD_ROWS:
            yield pl.concat(held, how="diagonal_relaxed", rechunk=True)
            held, rows = [], 0
    if held:
        yield pl.concat(held, how="diagonal_relaxed", rechunk=True)


def _write_parquet(frames: Iterable[pl.DataFrame], first: pl.DataFrame, sink: IO[bytes]) -> None:
    from pyarrow import parquet  # Slow to import, and most commands only print.

    schema = first.to_arrow().schema
    with parquet.ParquetWriter(sink, schema, compression="zstd") as writer:
        for frame in frames:
            writer.write_table(frame.to_arrow().cast(schema))


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.datetime().dt.convert_time_zone("UTC").dt.to_string(_ISO))


def _json(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    started = False
    for frame in frames:
        if frame.height:
            yield (",\n" if started else "[\n") + _with_iso_times(frame).write_ndjson()[:-1].replace("\n", ",\n")
            started = True
    yield "\n]\n" if started else "[]\n"


def _csv(frame: pl.DataFrame, *, header: bool) -> str:
    frame = _flattened(frame)
    frame = frame.with_columns(guard(column) for column in frame if column.dtype == pl.String)
    frame.columns = guard(pl.Series(frame.columns)).to_list()
    return frame.write_csv(include_header=header)


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Times, lists and categories as text."""
    frame = _with_iso_times(frame).with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String))
    return frame.with_columns(_joined(column) for column in frame if column.dtype.is_nested())


def _joined(column: pl.Series) -> pl.Series:
    """Lists are joined by semicolons. Where that would not read back, and for `options`, they are JSON."""
    if column.dtype == pl.Struct or column.name == "options":
        return _as_json(column)
    lists = column.cast(pl.List(pl.String))
    joined = lists.list.join(";")
    unclear = (lists.list.join("").str.contains(r";|^\[") | joined.is_in(NO_LIST)).arg_true()
    return joined.scatter(unclear, _as_json(lists.gather(unclear)))


def _as_json(column: pl.Series) -> pl.Series:
    texts = [
        None if value is None else json.dumps(value, ensure_ascii=False, default=str) for value in column.to_list()
    ]
    return pl.Series(column.name, texts, pl.String)

"""What every reader yields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import polars as pl
import pyarrow as pa

LINE = "line"
Column: TypeAlias = "pa.ChunkedArray[Any]"


class BadRow(NamedTuple):
    """A row that was left out. It has no cells if they cannot be told apart, as with one cell too many."""

    line: int
    cause: str
    cells: dict[str, str]


@dataclass(frozen=True)
class Rows:
    """Good rows, each with its `line` in the file, and the bad ones among them."""

    frame: pl.DataFrame
    rejects: list[BadRow] = field(default_factory=list)


class Block(NamedTuple):
    """Rows as their format holds them, with `line`, before any cell is read."""

    table: pa.Table
    rejects: list[BadRow]


@dataclass(frozen=True)
class Cells:
    """A file's cells under its own column names. `read` takes the names wanted, and each call starts afresh."""

    columns: list[str]
    read: Callable[[Sequence[str]], Iterator[Block]]
    separator: str | None = None  # Of delimited text.

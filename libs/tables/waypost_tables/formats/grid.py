"""What delimited text and spreadsheets share: finding the header, and rows of text as a table."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from waypost_tables import limits
from waypost_tables.batch import LINE
from waypost_tables.kinds import bare
from waypost_tables.options import TableError


class Header(NamedTuple):
    """The row that names the columns."""

    known: int  # How many expected names it holds.
    line: int  # Its last line.
    cells: list[str]


def find_header(rows: Iterable[tuple[int, list[str]]], expected: Collection[str]) -> Header | None:
    """The first row with the most expected names, which passes over titles and notes. None if all are blank."""
    best, widest = None, 0
    for line, cells in rows:
        filled = [cell for cell in cells[: limits.COLUMNS] if cell.strip()]
        known = len({bare(cell) for cell in filled}.intersection(expected))
        # One familiar word below an equally wide row is a value, not a header.
        if filled and (best is None or (known > best.known and (known > 1 or len(filled) > widest or widest == 1))):
            best = Header(known, line, cells)
        widest = max(widest, len(filled))
    return best


def column_names(header: Iterable[str]) -> list[str]:
    """A distinct name for each column. Spaces set repeats apart, so they still show as repeats of a name."""
    names = {LINE: None}
    for number, cell in enumerate(header, 1):
        if number > limits.COLUMNS:
            raise TableError(f"more than {limits.COLUMNS:,} columns")
        name = cell.strip() or f"column {number}"
        names[name + " " * number if name in names else name] = None
    return list(names)[1:]


def text_table(rows: Sequence[Sequence[str]], lines: Sequence[int], names: Sequence[str]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    arrays = [pa.array(column, pa.string()) for column in columns]
    return pa.table([*arrays, pa.array(lines, pa.int64())], names=[*names, LINE])

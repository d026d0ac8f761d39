"""CSV and its relatives.

Arrow parses a block in which every line is one row. Where a quoted cell spans lines, the standard library's strict
parser takes over: it knows the line of each row, and it can tell such a cell from a quote that was never closed.
"""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from operator import or_
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from waypost_tables import files, limits
from waypost_tables.batch import LINE, BadRow, Block, Cells
from waypost_tables.formats.grid import column_names, find_header, text_table
from waypost_tables.kinds import bare
from waypost_tables.options import TableError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_OPEN_QUOTE = "a quote is opened and never closed"

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def open_delimited(path: Path, encoding: str | None, expected: Collection[str]) -> Cells:
    blocks = files.blocks(path, encoding, limits.HEADER_ROWS, 2**16)
    head = list(islice((line for *_, block in blocks for line in _lines(block)), 2 * limits.HEADER_ROWS))
    if any("\0" in line for line in head[:1]):
        raise TableError("not a table: save it as CSV, TSV, JSON Lines, Parquet or xlsx")
    rows = {mark: [(n, _split(line, mark)) for n, line in enumerate(head, 1)] for mark in _SEPARATORS}
    headers = {mark: found for mark in rows if (found := find_header(rows[mark][: limits.HEADER_ROWS], expected))}
    if not headers:
        raise TableError("the file is empty")
    separator = max(headers, key=lambda mark: (headers[mark].known, len(headers[mark].cells)))
    header = headers[separator]
    if list(map(bare, header.cells)) == ["text"]:
        # A list of sentences. Nobody quotes their commas, nor does a spreadsheet that separates with semicolons.
        return Cells(header.cells, partial(_read, path, encoding, _NO_SEPARATOR, header.line, header.cells), separator)
    below = [cells for _, cells in rows[separator][header.line :] if "".join(cells).strip()]
    names = column_names(_fitted(header.cells, below))
    return Cells(names, partial(_read, path, encoding, separator, header.line, names), separator)


def _fitted(header: list[str], below: list[list[str]]) -> list[str]:
    """Evens out a closing separator that the header has and the rows lack, or the reverse."""
    if len(below) > 1 and all(len(cells) == len(header) + 1 and not cells[-1].strip() for cells in below):
        return [*header, ""]
    if below and not header[-1].strip() and all(len(cells) == len(header) - 1 for cells in below):
        return header[:-1]
    return header


def _lines(block: bytes) -> list[str]:
    return io.StringIO(block.decode()).readlines()


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _read(
    path: Path, encoding: str | None, separator: str, header_line: int, names: list[str], wanted: Sequence[str]
) -> Iterator[Block]:
    unfinished: list[str] = []
    line = header_line + 1  # The first that is not yet read.
    for first, count, data in files.blocks(path, encoding, limits.batch_rows(len(names)), limits.BLOCK_BYTES):
        end = first + count
        if end <= line:
            continue
        text = data.split(b"\n", line - first)[-1]
        block = None if unfinished else _line_per_row(text, line, end - line, separator, names)
        if block is None:
            block, unfinished = _strictly(unfinished + _lines(text), line - len(unfinished), separator, names)
        line = end
        yield _only_data(block, wanted)
    if unfinished:
        yield _only_data(_strictly(unfinished, line - len(unfinished), separator, names, final=True)[0], wanted)


def _only_data(block: Block, wanted: Sequence[str]) -> Block:
    """Drops blank rows, and the header where files joined end to end repeat it."""
    table = block.table
    names = table.column_names[:-1]
    first = table[names[0]]
    repeats = len(names) > 1 and compute.any(compute.ends_with(first, names[0])).as_py()
    if repeats or first.null_count or compute.any(compute.less_equal(first, pa.scalar("!"))).as_py():
        frame = pl.DataFrame(table)
        trimmed = {name: frame[name].fill_null("").str.strip_chars(" \t\ufeff") for name in names}
        keep = reduce(or_, (cells != "" for cells in trimmed.values()))
        if repeats:
            keep &= reduce(or_, (trimmed[name] != name for name in wanted))
        table = table.filter(keep.to_arrow())
    return Block(table.select([*wanted, LINE]), block.rejects)


def _line_per_row(block: bytes, first: int, count: int, separator: str, names: list[str]) -> Block | None:
    """The block's rows, or None if it needs the strict parser."""
    if b'"' in block and (f'{separator} "'.encode() in block or _ends_in_quote(block, separator)):
        return None
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> Literal["skip"]:
        ragged[(row.number or 0) - 1] = row.text
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(block),  # type: ignore[arg-type]
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[""], strings_can_be_null=True
        ),
    )
    if table.num_rows + len(ragged) != count:
        return None
    lines = np.delete(np.arange(first, first + count), list(ragged))
    rejects = [bad for at, text in ragged.items() for bad in _ragged(first + at, _split(text, separator), len(names))]
    return Block(table.append_column(LINE, pa.array(lines)), rejects)


def _ends_in_quote(block: bytes, separator: str) -> bool:
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
    return "".join(_split(last_line.decode(), separator)).endswith("\n")


def _ragged(line: int, cells: list[str], width: int) -> list[BadRow]:
    if not "".join(cells).strip():
        return []
    return [BadRow(line, f"the header has {width} cells and this row has {len(cells)}", {})]


def _strictly(
    lines: list[str], first: int, separator: str, names: list[str], *, final: bool = False
) -> tuple[Block, list[str]]:
    """The rows of these lines, and the lines of a last row that the next block may finish."""
    rows, numbers, rejects = [], [], []

    def add(at: int, cells: list[str]) -> None:
        if len(cells) == len(names):
            rows.append(cells)
            numbers.append(first + at)
        else:
            rejects.extend(_ragged(first + at, cells, len(names)))

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    at = 0
    while at < len(lines):
        try:
            add(at, next(reader))
        except csv.Error as error:
            if "end of data" in str(error) and not final and sum(map(len, lines[at:])) < limits.LINE_BYTES:
                break
            # A stray quote must not swallow the rows below it, so each of these lines stands alone.
            for alone in range(at, reader.line_num):
                cells = _split(lines[alone], separator)
                if cells and cells[-1].endswith("\n"):
                    rejects.append(BadRow(first + alone, _OPEN_QUOTE, {}))
                else:
                    add(alone, cells)
        at = reader.line_num
    return Block(text_table(rows, numbers, names), rejects), lines[at:]

"""Excel workbooks, streamed. A cell is read as it is shown where its format changes its meaning."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from waypost_tables import files, limits
from waypost_tables.batch import LINE, Block, Cells
from waypost_tables.formats.grid import column_names, find_header, text_table
from waypost_tables.options import TableError

# What openpyxl lets through from a broken archive or broken XML.
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, TypeError, EOFError, OSError)


@contextmanager
def _opened(path: Path) -> Iterator[openpyxl.Workbook]:
    try:
        with files.unpacked(path) as file:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.XLSX_BYTES:
                raise TableError(f"a workbook may unpack to {limits.XLSX_BYTES // limits.MB} MB; save it as CSV")
            with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book
    except TableError:
        raise
    except _DAMAGE as error:
        raise TableError(f"not an xlsx workbook, or a damaged one ({error})") from error


def open_xlsx(path: Path, expected: Collection[str]) -> dict[str, Cells]:
    """The visible sheets that hold anything, by name."""
    with _opened(path) as book:
        headers = {
            sheet.title: find_header(islice(_rows(sheet), limits.HEADER_ROWS), expected)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    return {title: _cells(path, title, h.line, column_names(h.cells)) for title, h in headers.items() if h}


def _cells(path: Path, title: str, header_line: int, names: list[str]) -> Cells:
    def read(wanted: Sequence[str]) -> Iterator[Block]:
        with _opened(path) as book:
            filled = (row for row in _rows(book[title], len(names)) if row[0] > header_line and "".join(row[1]).strip())
            while part := list(islice(filled, limits.batch_rows(len(names)) // 5)):
                table = text_table([cells for _, cells in part], [line for line, _ in part], names)
                yield Block(table.select([*wanted, LINE]), [])

    return Cells(names, read)


def _rows(sheet: Any, width: int | None = None) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    for line, cells in enumerate(sheet.iter_rows(max_col=width), 1):
        if line > limits.XLSX_ROWS:
            raise TableError(f"a sheet may have {limits.XLSX_ROWS:,} rows")
        yield line, ["" if cell.value is None else _shown(cell) for cell in cells]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, datetime):
        is_date = value.time() == time() and "h" not in cell.number_format.lower()
        return (value.date() if is_date else value).isoformat()
    if isinstance(value, time) and "s" not in cell.number_format.lower():
        return value.isoformat("minutes")  # Excel takes a length typed as 12:30 for half past twelve.
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, int | float):
        if cell.number_format.endswith("%"):
            return f"{value * 100:.12g}%"
        if value % 1 == 0 and abs(value) < 2**53:
            return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return str(value)

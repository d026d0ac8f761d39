"""Opens a file of any format as cells."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from waypost_tables import files, limits
from waypost_tables.batch import LINE, Cells, Rows
from waypost_tables.formats.delimited import open_delimited
from waypost_tables.formats.json_lines import open_json
from waypost_tables.formats.parquet import open_parquet
from waypost_tables.kinds import Type, bare
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.values import tidy


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong with it."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{path}{', ' if str(error).startswith('line ') else ': '}{error}") from error
    except pl.exceptions.PolarsError as error:
        raise TableError(f"{path}: a column cannot be read ({str(error).splitlines()[0]})") from error
    except OSError as error:
        raise TableError(f"{path}: {error.strerror or error}") from error


def open_sheets(path: Path, encoding: str | None, expected: Iterable[str]) -> dict[str, Cells]:
    """A workbook's sheets by name, or any other file's one table. The content tells the format, whatever the name."""
    if path.exists() and not path.is_file():
        raise TableError("not a regular file")
    names = {bare(name) for name in expected}
    start = next(files.chunks(path, 8), b"")
    if start.startswith(b"PAR1"):
        return {"": open_parquet(path)}
    if start.startswith(b"PK\x03\x04"):
        from waypost_tables.formats.xlsx import open_xlsx  # openpyxl is slow to import.

        if sheets := open_xlsx(path, names):
            return sheets
        raise TableError("the workbook is empty")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise TableError("an old or password-protected Excel file; save it as plain xlsx or as CSV")
    opening = "".join(next(files.texts(path, encoding, limits.MB // 16)).split())
    if opening.startswith(("{", "[{", "[]")) or {".jsonl", ".ndjson"}.intersection(path.suffixes):
        return {"": open_json(path, encoding, array=opening.startswith(("[{", "[]")))}
    return {"": open_delimited(path, encoding, names)}


@dataclass(frozen=True)
class TextTable:
    """A file that is none of our kinds, such as another system's export."""

    path: Path
    sheet: str  # its name in a workbook; otherwise empty
    _cells: Cells

    @property
    def columns(self) -> list[str]:
        return self._cells.columns

    def batches(self) -> Iterator[Rows]:
        """Every column as trimmed text, null where empty, plus `line`. Blank rows are left out."""
        with naming(self.path):
            for table, rejects in self._cells.read(self.columns):
                texts = [tidy(pl.Series(name, table[name]), Type.TEXT) for name in self.columns]
                yield Rows(pl.DataFrame([*texts, pl.Series(LINE, table[LINE])]), rejects)


def open_text_table(path: Path, options: ReadOptions, expected: Iterable[str] = ()) -> TextTable:
    """Opens a file under its own column names. Some `expected` names help to find the header below a title."""
    names = {bare(name) for name in expected}
    with naming(path):
        sheets = open_sheets(path, options.encoding, names)
    title = max(sheets, key=lambda title: len(names.intersection(map(bare, sheets[title].columns))))
    return TextTable(path, title, sheets[title])

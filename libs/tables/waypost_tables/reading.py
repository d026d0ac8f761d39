"""Reads a user's table as typed rows of its kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from waypost_tables.batch import LINE, BadRow, Cells, Rows
from waypost_tables.cells import naming, open_sheets, open_text_table
from waypost_tables.formats.json_lines import object_cells
from waypost_tables.formulas import unguard
from waypost_tables.kinds import COLUMNS, KINDS, kind_named, kind_of, our_names
from waypost_tables.notation import Notation
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.rows import pick_columns, type_cells
from waypost_tables.times import parse_time

__all__ = ["BadRow", "Rows", "Table", "open_table", "open_text_table", "parse_time", "type_frame", "type_records"]

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Table:
    """A file whose kind is known."""

    path: Path
    kind: str
    _names: dict[str, str]  # Ours to the file's.
    _cells: Cells
    _options: ReadOptions

    @property
    def columns(self) -> list[str]:
        """The kind's columns that the file has. Every batch has these and `line`."""
        return list(self._names)

    def batches(self) -> Iterator[Rows]:
        """The rows in the file's order, in bounded memory. Each call starts from the top."""
        notation = _notation(self._options, semicolons=self._cells.separator == ";")
        with naming(self.path):
            for rows in self._cells.read(list(self._names.values())):
                frame = _renamed(rows.frame, self._names)
                if self._cells.separator:
                    frame = self._without_headers(frame.with_columns(unguard(frame[name]) for name in self._names))
                yield type_cells(Rows(frame, rows.rejects), KINDS[self.kind], notation, stop_in_doubt=True)

    def _without_headers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Files that were joined end to end repeat their header."""
        first, name = next(iter(self._names.items()))
        if len(self._names) == 1 or not frame[first].str.ends_with(name).any():
            return frame
        return frame.remove(pl.col(ours).str.strip_chars("\ufeff ") == theirs for ours, theirs in self._names.items())


def open_table(path: Path, options: ReadOptions = _DEFAULTS) -> Table:
    """Finds a file's format, header and kind. Raises TableError if one of them is unclear."""
    with naming(path):
        sheets = open_sheets(path, options.encoding, [*COLUMNS, *options.renames])
        tables, errors = {}, []
        for title, cells in sheets.items():
            try:
                tables[title] = _table(path, cells, options)
            except TableError as error:
                errors.append((len(COLUMNS.intersection(our_names(cells.columns, options.renames).values())), error))
        if not tables:
            raise max(errors, key=lambda known_and_error: known_and_error[0])[1]
        if len(tables) > 1:
            found = ", ".join(f"{title!r} ({table.kind})" for title, table in tables.items())
            raise TableError(f"several sheets hold tables: {found}. Save each as its own file, or pick one by --kind")
        return tables.popitem()[1]


def _table(path: Path, cells: Cells, options: ReadOptions) -> Table:
    name = options.kind or kind_of(our_names(cells.columns, options.renames).values())
    kind = kind_named(name)
    names = pick_columns(cells.columns, kind, options.renames)
    if missing := [column for column in kind.needs if column not in names]:
        raise TableError(f"as {name} the table lacks {', '.join(missing)}; --map theirs=ours renames a column")
    return Table(path, name, names, cells, options)


def type_frame(frame: pl.DataFrame, kind: str, options: ReadOptions = _DEFAULTS) -> Rows:
    """Types text or JSON values as a file's would be, except that every fault is a reject of its own row.

    A `line` column is kept; without one, rows are numbered from 1.
    """
    names = pick_columns(frame.columns, kind_named(kind), options.renames)
    if LINE not in frame.columns:
        frame = frame.with_row_index(LINE, 1)
    absent = [pl.lit(None, pl.String).alias(column) for column in KINDS[kind].needs if column not in names]
    cells = Rows(_renamed(frame, names).with_columns(absent))
    return type_cells(cells, KINDS[kind], _notation(options), stop_in_doubt=False)


def type_records(records: Sequence[Mapping[str, object]], kind: str, options: ReadOptions = _DEFAULTS) -> Rows:
    """As `type_frame`, for parsed JSON objects whose values may differ in type. `line` counts them from 1."""
    keys = dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)
    names = pick_columns(keys, kind_named(kind), options.renames)
    cells = object_cells(enumerate(records, 1), names)
    rows = type_frame(cells.frame, kind, replace(options, renames={}))
    return Rows(rows.frame, sorted(cells.rejects + rows.rejects, key=lambda reject: reject.line))


def _renamed(frame: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame([*(frame[theirs].alias(ours) for ours, theirs in names.items()), frame[LINE].cast(pl.Int64)])


def _notation(options: ReadOptions, *, semicolons: bool = False) -> Notation:
    return Notation(options.time_zone, options.day_first, options.decimal_comma, semicolons)

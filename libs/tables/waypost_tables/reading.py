"""Reads a user's table as typed rows of its kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa

from waypost_tables.batch import LINE, BadRow, Block, Cells, Rows
from waypost_tables.cells import naming, open_sheets, open_text_table
from waypost_tables.formats.grid import text_table
from waypost_tables.formats.json_lines import object_cells
from waypost_tables.kinds import COLUMNS, KINDS, kind_named, kind_of, our_names
from waypost_tables.notation import Notation
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.rows import pick_columns, type_cells
from waypost_tables.times import parse_time
from waypost_tables.values import as_text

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
        """The rows in the file's order, in bounded memory. There is always a batch, if only an empty one."""
        notation = _notation(self._options, self._cells.separator)
        with naming(self.path):
            blocks = self._cells.read(list(self._names.values()))
            first = next(blocks, None) or Block(text_table([], [], self.columns), [])
            for table, rejects in chain([first], blocks):
                cells = Block(table.rename_columns([*self._names, LINE]), rejects)
                yield type_cells(cells, KINDS[self.kind], notation, stop_in_doubt=True)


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
    columns = {ours: frame[theirs] for ours, theirs in names.items()}
    texts = {name: as_text(column) if column.dtype == pl.Object else column for name, column in columns.items()}
    return _type_in_memory(Block(pl.DataFrame(texts | {LINE: frame[LINE]}).to_arrow(), []), kind, options)


def type_records(records: Sequence[Mapping[str, object]], kind: str, options: ReadOptions = _DEFAULTS) -> Rows:
    """As `type_frame`, for parsed JSON objects whose values may differ in type. `line` counts them from 1."""
    keys = dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)
    names = pick_columns(keys, kind_named(kind), options.renames)
    return _type_in_memory(object_cells(enumerate(records, 1), names), kind, options)


def _type_in_memory(cells: Block, kind: str, options: ReadOptions) -> Rows:
    table = cells.table
    for name in KINDS[kind].needs.keys() - table.column_names:
        table = table.append_column(name, pa.nulls(len(table), pa.string()))
    return type_cells(Block(table, cells.rejects), KINDS[kind], _notation(options), stop_in_doubt=False)


def _notation(options: ReadOptions, separator: str | None = None) -> Notation:
    return Notation(options.time_zone, options.day_first, options.decimal_comma, separator)

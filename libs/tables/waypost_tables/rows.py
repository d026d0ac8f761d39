"""Turns cells into typed rows of one kind, and says why the others were left out."""

from collections.abc import Iterable, Mapping

import polars as pl

from waypost_tables import values
from waypost_tables.batch import LINE, BadRow, Rows
from waypost_tables.kinds import Kind, Type, our_names
from waypost_tables.notation import Notation
from waypost_tables.numbers import settle_decimal_mark
from waypost_tables.options import TableError

_SHOWN = 60  # Characters of a bad value that a cause quotes.


def pick_columns(header: Iterable[str], kind: Kind, renames: Mapping[str, str]) -> dict[str, str]:
    """Maps the kind's columns that a header has to the header's names for them."""
    picked: dict[str, str] = {}
    for theirs, ours in our_names(header, renames).items():
        if ours in kind.columns and picked.setdefault(ours, theirs) != theirs:
            raise TableError(f"the columns {picked[ours]!r} and {theirs.strip()!r} are both {ours}; remove one")
    return {ours: picked[ours] for ours in kind.columns if ours in picked}


def type_cells(cells: Rows, kind: Kind, notation: Notation, *, stop_in_doubt: bool) -> Rows:
    """Types cells that bear our column names. A cell with two readings stops the work, or else is a reject."""
    lines = cells.frame[LINE]
    types = {name: type_ for name, type_ in kind.columns.items() if name in cells.frame.columns}
    tidied = {name: values.tidy(cells.frame[name], type_) for name, type_ in types.items()}
    settle_decimal_mark(
        (column for name, column in tidied.items() if types[name] in values.NUMBERS and column.dtype == pl.String),
        notation,
    )
    typed, causes = [], dict[int, str]()
    for name, column in tidied.items():
        parsed, doubt = values.parse(column, types[name], notation)
        typed.append(parsed.alias(name))
        if doubt and doubt.cells.any():
            doubtful = doubt.cells.arg_true()
            for at, text in zip(doubtful, values.as_text(column.gather(doubtful)), strict=True):
                causes.setdefault(at, f"{name} {text[:_SHOWN]!r} {doubt.cause}")
                if stop_in_doubt:
                    raise TableError(f"line {lines[at]}: {name} {text[:_SHOWN]!r} {doubt.cause}")
        if parsed.null_count() > (0 if name in kind.needs else column.null_count()):
            causes = _faults(name, column, parsed, kind, notation) | causes
    frame = pl.DataFrame([*typed, lines])
    if not causes:
        return Rows(frame, cells.rejects)
    bad = sorted(causes)
    texts = pl.DataFrame({name: values.as_text(column.gather(bad)) for name, column in tidied.items()})
    rejects = [
        BadRow(line, causes[at], {name: text for name, text in row.items() if text is not None})
        for at, line, row in zip(bad, lines.gather(bad), texts.iter_rows(named=True), strict=True)
    ]
    good = pl.repeat(True, len(frame), eager=True).scatter(bad, False)
    return Rows(frame.filter(good), sorted(cells.rejects + rejects, key=lambda reject: reject.line))


def _faults(name: str, cells: pl.Series, parsed: pl.Series, kind: Kind, notation: Notation) -> dict[int, str]:
    type_, needed = kind.columns[name], name in kind.needs
    expected = values.EXPECTED[type_]
    if type_ in values.TIMES and notation.time_zone:
        expected += f", or the clocks of {notation.time_zone} skipped or repeated it and it needs an offset"
    if type_ in values.TIMES and notation.day_first is not None:
        expected += f" (dates are read with the {'day' if notation.day_first else 'month'} first)"
    failed = (parsed.is_null() if needed else parsed.is_null() & cells.is_not_null()).arg_true()
    causes = {}
    for at, text in zip(failed, values.as_text(cells.gather(failed)), strict=True):
        if text is not None and (type_ is Type.ID or text.lower() not in values.NO_VALUE):
            causes[at] = f"{name} {text[:_SHOWN]!r} is not {expected}"
        elif needed:
            causes[at] = f"{name} is missing"
    return causes

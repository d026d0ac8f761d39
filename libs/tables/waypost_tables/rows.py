"""Turns cells into typed rows of one kind, and says why the others were left out."""

from collections.abc import Iterable, Mapping

import polars as pl

from waypost_tables import clean, values
from waypost_tables.batch import LINE, BadRow, Block, Rows
from waypost_tables.kinds import Kind, Type, our_names
from waypost_tables.notation import Notation, Parsed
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


def type_cells(cells: Block, kind: Kind, notation: Notation, *, stop_in_doubt: bool) -> Rows:
    """Types cells that bear our column names. A cell with two readings stops the work, or else is a reject."""
    table = cells.table
    lines = pl.Series(LINE, table[LINE]).cast(pl.Int64)
    types = {name: type_ for name, type_ in kind.columns.items() if name in table.column_names}
    plain = {name for name, type_ in types.items() if type_ is Type.ID and clean.is_plain(table[name])}
    tidied = {
        name: pl.Series(table[name]) if name in plain else values.prepare(table[name], type_, notation)
        for name, type_ in types.items()
    }
    for name, type_ in types.items():
        if type_ is Type.ID and name not in kind.needs:
            tidied[name] = _without_nulls(name, tidied[name])
    settle_decimal_mark(
        (column for name, column in tidied.items() if types[name] in values.NUMBERS and column.dtype == pl.String),
        notation,
    )
    typed, causes = [], dict[int, str]()
    for name, column in tidied.items():
        parsed, doubt = Parsed(column) if name in plain else values.parse(column, types[name], notation)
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
    causes |= dict.fromkeys(_totals(frame, kind), "a row of totals")
    if not causes:
        return Rows(frame, cells.rejects)
    bad = sorted(causes)
    texts = pl.DataFrame({name: values.as_text(pl.Series(table[name].take(bad))) for name in types})
    rejects = [
        BadRow(line, causes[at], {name: text for name, text in row.items() if text})
        for at, line, row in zip(bad, lines.gather(bad), texts.iter_rows(named=True), strict=True)
    ]
    good = pl.repeat(True, len(frame), eager=True).scatter(bad, False)
    return Rows(frame.filter(good), sorted(cells.rejects + rejects, key=lambda reject: reject.line))


def _without_nulls(name: str, ids: pl.Series) -> pl.Series:
    """Databases export a missing id as a word. Taken for an event's id, it would merge different events."""
    words = ("NULL", "\\N", *(("null", "NA", "N/A", "None", "nan", "NaN", "-") if name == "event_id" else ()))
    missing = ids.is_in(words)
    return ids.set(missing, None) if missing.any() else ids


def _totals(frame: pl.DataFrame, kind: Kind) -> list[int]:
    """Where one id is all that a row needs, the sums below a sheet would pass for a row."""
    if (
        list(kind.needs.values()) != [Type.ID]
        or not frame.select(pl.selectors.numeric() - pl.selectors.by_name(LINE)).width
    ):
        return []
    (key,) = kind.needs
    named = pl.col(key).str.contains(r"(?i)^((grand |sub)?totals?|sum):?$")
    return (
        frame.select(named & pl.all_horizontal(True, pl.col(pl.String).exclude(key).is_null()))
        .to_series()
        .arg_true()
        .to_list()
    )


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

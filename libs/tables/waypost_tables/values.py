"""Reads one column as its type."""

import json

import polars as pl

from waypost_tables import clean
from waypost_tables.batch import Column
from waypost_tables.formulas import unguard
from waypost_tables.kinds import NO_LIST, Type
from waypost_tables.notation import Notation, Parsed
from waypost_tables.numbers import parse_numbers
from waypost_tables.times import parse_times

TEXTS = (Type.ID, Type.TEXT, Type.WORD)
TIMES = (Type.TIME, Type.END_TIME)
LISTS = (Type.LIST, Type.JSON_LIST)
NUMBERS = tuple(type_ for type_ in Type if type_ not in TEXTS + TIMES + LISTS)

# How programs write "no value". Ids and text are never read so: NA may be someone's id.
NO_VALUE = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "--", "\u2013", "\u2014")
# Control characters, a JSON object or list, a spreadsheet's error, or a long number that a spreadsheet has rounded.
_NOT_AN_ID = r'[\x00-\x1f]|^[\[{]"|^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$|^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$'

EXPECTED = dict.fromkeys(TEXTS, "usable text") | {
    Type.ID: "an id",
    Type.NUMBER: "a number",
    Type.INTEGER: "a whole number",
    Type.SECONDS: "a number of seconds",
    Type.LENGTH: "a number of seconds, zero or more",
    Type.PERCENTAGE: "a percentage",
    Type.SCORE: "a number, true or false, correct or wrong",
    Type.FLAG: "1 or 0, true or false, yes or no",
    Type.TIME: "a time such as 2026-03-31T14:30:00Z",
    Type.END_TIME: "a time such as 2026-03-31T14:30:00Z",
    Type.LIST: "a list separated by ;",
    Type.JSON_LIST: 'a JSON list such as ["a", "b"]',
}


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text: whole numbers without a point, lists and objects as JSON."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        encoded = [None if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in cells.to_list()]
        return pl.Series(cells.name, encoded, pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:
        return as_text(cells.dt.total_milliseconds() / 1000)
    return cells.cast(pl.String)


def prepare(column: Column, type_: Type, notation: Notation) -> pl.Series:
    """The column as numbers or datetimes if the fast path takes it whole, or else as tidy text."""
    quick = None
    if type_ in NUMBERS and notation.trusts_points:
        quick = clean.numbers(column)
    elif type_ in TIMES:
        quick = clean.iso_times(column)
        quick = clean.numbers(column, exponents=False) if quick is None else quick
    if quick is not None:
        return quick
    cells = pl.Series(column)
    return tidy(unguard(cells) if notation.separator else cells, type_)


def tidy(cells: pl.Series, type_: Type) -> pl.Series:
    """The column as trimmed text with null for empty cells, unless its own type already suits."""
    if cells.dtype.is_numeric() and type_ in NUMBERS + TIMES:
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    if cells.dtype == pl.Datetime and type_ in TIMES:
        return cells
    text = as_text(cells).str.strip_chars()
    empty = text == ""
    return text.set(empty, None) if empty.any() else text


def parse(cells: pl.Series, type_: Type, notation: Notation) -> Parsed:
    """Reads a column that `prepare` has returned."""
    if type_ in TIMES:
        times, doubt = parse_times(cells, notation, end_of_day=type_ is Type.END_TIME)
        return Parsed(_within_calendar(times), doubt)
    if type_ in LISTS:
        return Parsed(_lists(cells, type_))
    if type_ in TEXTS:
        unusable = cells.str.contains(_NOT_AN_ID if type_ is Type.ID else r"\x00")  # PostgreSQL cannot store a NUL.
        text = cells.set(unusable, None) if unusable.any() else cells
        text = text if type_ is Type.ID else text.str.normalize("NFC")
        return Parsed(text.str.to_lowercase() if type_ is Type.WORD else text)
    numbers, doubt = parse_numbers(cells, type_, notation) if cells.dtype == pl.String else Parsed(cells)
    return Parsed(_narrowed(numbers, type_), doubt)


def _within_calendar(times: pl.Series) -> pl.Series:
    """Python knows the years 1 to 9999. Databases write the last day of them for "never", in any zone."""
    milliseconds = times.to_physical()
    first, last = -62_135_596_800_000, 253_402_300_799_999
    if milliseconds.is_between(first, last).all():
        return times
    outside = ~milliseconds.is_between(first, last + 86_400_000)
    return milliseconds.set(outside, None).clip(first, last).cast(times.dtype)


def _narrowed(numbers: pl.Series, type_: Type) -> pl.Series:
    numbers = numbers.cast(pl.Float64)
    valid = numbers.is_finite()
    dtype: type[pl.DataType] = pl.Float64
    if type_ is Type.INTEGER:
        valid, dtype = valid & (numbers == numbers.floor()), pl.Int64
    elif type_ is Type.FLAG:
        valid, dtype = (numbers == 0) | (numbers == 1), pl.Boolean
    elif type_ is Type.LENGTH:
        valid &= numbers >= 0
    return (numbers if valid.all() else numbers.set(~valid, None)).cast(dtype, strict=False)


def _lists(text: pl.Series, type_: Type) -> pl.Series:
    return pl.Series([cell and _list(cell, type_) for cell in text.str.normalize("NFC")], dtype=pl.List(pl.String))


def _list(cell: str, type_: Type) -> list[str] | None:
    if cell in NO_LIST or "\0" in cell:
        return None
    try:
        items = json.loads(cell, parse_int=str, parse_float=str) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        items = None
    if items is None:
        if type_ is Type.JSON_LIST or cell.startswith(('["', "['")):
            return None
        items = cell.split(";")
    texts = [item if isinstance(item, str) else json.dumps(item) for item in items]
    texts = [text.encode(errors="backslashreplace").decode() for text in texts]
    if any("\0" in text for text in texts):
        return None
    return texts if type_ is Type.JSON_LIST else [text.strip() for text in texts if text.strip()]

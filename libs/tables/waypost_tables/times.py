"""Times as people and programs write them, as UTC milliseconds."""

from datetime import datetime

import polars as pl
import pyarrow as pa

from waypost_tables import clean
from waypost_tables.notation import Doubt, Notation, Parsed
from waypost_tables.options import ReadOptions, TableError

TIME = pl.Datetime("ms", "UTC")

_SLICE = 4096  # Arrow's parser is ten times faster than any other, but gives up on a whole slice for one odd cell.
_YEAR_2200 = 7_258_118_400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_COMPACT_CLOCK = r"t?([0-2]\d)([0-5]\d)([0-5]\d)?(z|[-+]\d{4})?$"
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/. 年]+)(?<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?"
    r"[-/., 月]+(?<c>[0-9]{1,4})日?"
    r"(?:(?:t|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)? ?(?<half>[ap]m)?"
    r" ?(?<utc>z|utc|gmt)? ?(?:(?<sign>[-+])(?<zone_hour>[01]?[0-9]):?(?<zone_minute>[0-5][0-9])?)?)?$"
)


def parse_time(text: str, *, end_of_day: bool, time_zone: str | None = None) -> datetime:
    """One time, such as an option's value, read as it would be in a table."""
    notation = Notation(ReadOptions(time_zone=time_zone).time_zone)
    value = parse_times(pl.Series([text.strip()]), notation, end_of_day=end_of_day).values.item()
    if not isinstance(value, datetime):
        raise TableError(f"{text!r} is not a clear time; write it as 2026-03-31 or 2026-03-31T14:30:00Z")
    return value


def parse_times(cells: pl.Series, notation: Notation, *, end_of_day: bool) -> Parsed:
    """Reads a column of text, numbers, dates or datetimes."""
    if isinstance(cells.dtype, pl.Datetime):
        return Parsed(_in_utc(cells, notation.time_zone))
    if cells.dtype.is_numeric() and not _may_be_dates(cells):
        return Parsed(_from_unix(cells))
    text = cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_numeric() else cells
    values = _from_programs(text, notation.time_zone)
    if values.null_count() == text.null_count():
        return Parsed(values)
    failed = (values.is_null() & text.is_not_null()).arg_true()
    written = text.gather(failed)
    distinct = written.unique()
    rescued, doubt = _from_any(distinct, notation, end_of_day)
    at = written.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)
    if doubt:
        doubt = Doubt(pl.repeat(False, len(text), eager=True).scatter(failed, doubt.cells.gather(at)), doubt.cause)
    return Parsed(values.scatter(failed, rescued.gather(at)), doubt)


def _in_utc(times: pl.Series, zone: str | None) -> pl.Series:
    """A local time that the clocks skipped or showed twice becomes null."""
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone is None and zone:
        times = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    return times.cast(TIME)


def _from_programs(text: pl.Series, zone: str | None) -> pl.Series:
    """ISO 8601 and Unix times, from each slice that holds nothing else."""
    parts = [pl.Series(dtype=TIME)]
    for piece in text.to_frame().iter_slices(_SLICE):
        cells = pa.chunked_array([piece.to_series().to_arrow()])
        if (times := clean.iso_times(cells)) is not None:
            parts.append(_in_utc(times, zone))
        elif (numbers := clean.numbers(cells, exponents=False)) is not None and not _may_be_dates(numbers):
            parts.append(_from_unix(numbers))
        else:
            parts.append(pl.Series(dtype=TIME).clear(len(piece)))
    return pl.concat(parts, rechunk=True)


def _are_day_numbers(numbers: pl.Series) -> bool:
    """Spreadsheets count days from 1900; these are 1982 to 2064."""
    return numbers.count() > 0 and numbers.is_between(30_000, 60_000).all()


def _may_be_dates(numbers: pl.Series) -> bool:
    """Whether all are day numbers, or all look like 20260331, with or without a time of day."""
    numbers = numbers.cast(pl.Float64)
    compact = numbers.is_between(19e6, 21e6) | numbers.is_between(19e10, 21e10) | numbers.is_between(19e12, 21e12)
    return compact.all() or _are_day_numbers(numbers)


def _from_unix(numbers: pl.Series) -> pl.Series:
    """The size tells the unit, from seconds to nanoseconds."""
    if numbers.is_between(0, _YEAR_2200).all():
        return (numbers.cast(pl.Float64) * 1000).round().cast(pl.Int64).cast(TIME)
    number = pl.first().cast(pl.Float64)
    milliseconds = (
        pl.when(number.is_between(0, _YEAR_2200))
        .then((number * 1000).round())
        .when(number.is_between(1e11, _YEAR_2200 * 1e3))
        .then(number)
        .when(number.is_between(1e14, _YEAR_2200 * 1e6))
        .then(number / 1e3)
        .when(number.is_between(1e17, _YEAR_2200 * 1e9))
        .then((number + 256) / 1e6)  # A float is 256 ns coarse here, and must not fall into the millisecond before.
    )
    return numbers.to_frame().select(milliseconds.cast(pl.Int64).cast(TIME)).to_series()


def _from_any(text: pl.Series, notation: Notation, end_of_day: bool) -> Parsed:
    text = text.str.normalize("NFKC").str.to_lowercase()
    numbers = text.str.extract(r"^([0-9]+(?:[.,][0-9]+)?)$").str.replace(",", ".").cast(pl.Float64)
    if _may_be_dates(numbers) and not _are_day_numbers(numbers):
        numbers = numbers.clear(len(numbers))
    spelled = text.str.replace(_COMPACT + "$", "$1-$2-$3").str.replace(_COMPACT + _COMPACT_CLOCK, "$1-$2-$3 $4:$5:$6$7")
    text = spelled.set(numbers.is_not_null(), None)
    if _are_day_numbers(numbers):
        cause = "looks like a spreadsheet's day number: format the column as dates and save the file again"
        return Parsed(pl.Series(dtype=TIME).clear(len(text)), Doubt(numbers.is_not_null(), cause))
    parts = text.str.replace(r":([z+-]|$)", "$1").str.extract_groups(_WRITTEN).struct.unnest()
    dates, doubt = _dates(parts, notation)
    times = _moments(parts.with_columns(date=dates), notation.time_zone or "UTC", end_of_day)
    return Parsed(times.fill_null(_from_unix(numbers)), doubt)


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _date(year: str, month: str, day: str) -> pl.Expr:
    digits = pl.col(year).str.len_bytes()
    century = (
        pl.when(digits == 4).then(0).when(digits == 2).then(pl.when(_number(year) < 69).then(2000).otherwise(1900))
    )
    named = pl.col(month).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    iso = pl.format("{}-{}-{}", century + _number(year), pl.coalesce(_number(month), named), _number(day))
    return pl.when(pl.col(day).str.len_bytes() <= 2).then(iso.str.to_date("%Y-%m-%d", strict=False))


def _dates(parts: pl.DataFrame, notation: Notation) -> Parsed:
    readings = parts.select(
        iso=pl.when(pl.col("a").str.len_bytes() == 4).then(_date("a", "b", "c")),
        day=_date("c", "b", "a"),
        month=_date("c", "a", "b"),
        numeric=_number("a").is_not_null() & _number("b").is_not_null(),
        dotted=pl.col("mark").str.starts_with("."),
    )
    iso, day, month, numeric, dotted = readings.get_columns()
    if notation.day_first is None:
        shown = day.is_not_null().filter(numeric & (day.is_null() != month.is_null())).unique()
        if len(shown) == 1:
            notation.day_first = shown.item()
    either = iso.fill_null(day).fill_null(month)
    if notation.day_first is not None:
        return Parsed(iso.fill_null(day if notation.day_first else month).zip_with(numeric, either))
    # Nobody writes the month first with dots.
    in_doubt = ((day != month) & ~dotted).fill_null(False)
    cause = "may have the day or the month first: pass --day-first or --month-first"
    return Parsed(either.set(in_doubt, None), Doubt(in_doubt, cause))


def _moments(parts: pl.DataFrame, zone: str, end_of_day: bool) -> pl.Series:
    hour, minute, second = _number("hour"), _number("minute"), _number("second").fill_null(0)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "pm").cast(pl.Int64) * 12)
    seconds = hour * 3600 + minute * 60 + second
    fraction = pl.col("fraction").str.pad_end(3, "0").str.head(3).cast(pl.Int64).fill_null(0)
    midnight = pl.col("date").cast(pl.Datetime("ms"))
    valid = (minute < 60) & (second <= 60) & (seconds <= 86_400)
    local = pl.when(valid).then(midnight + _milliseconds(seconds * 1000 + fraction))
    offset = (_number("zone_hour") * 60 + _number("zone_minute").fill_null(0)).fill_null(0) * 60_000
    east = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)

    day = midnight + _milliseconds(pl.lit(86_400_000 * end_of_day))
    # Where the clocks skip midnight, the day starts an hour later.
    day_start = pl.coalesce(
        (day + _milliseconds(pl.lit(late))).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for late in (0, 3_600_000)
    )
    return (
        parts.lazy()
        .select(
            pl.when(pl.col("hour").is_null())
            .then(day_start.cast(TIME) - _milliseconds(pl.lit(int(end_of_day))))
            .when(pl.col("utc").is_not_null() | pl.col("sign").is_not_null())
            .then((local - _milliseconds(east)).cast(TIME))
            .otherwise(local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").cast(TIME))
        )
        .collect()
        .to_series()
    )


def _milliseconds(count: pl.Expr) -> pl.Expr:
    return count.cast(pl.Int64).cast(pl.Duration("ms"))

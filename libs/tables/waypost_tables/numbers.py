"""Numbers as people write them: either decimal mark, grouped thousands, percentages and clock readings."""

from collections.abc import Iterable

import polars as pl

from waypost_tables.kinds import Type
from waypost_tables.notation import Doubt, Notation, Parsed

TRUTH = dict.fromkeys(("true", "t", "yes", "y", "correct", "right", "pass", "passed", "wahr", "vrai"), 1.0) | (
    dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong", "fail", "failed", "falsch", "faux"), 0.0)
)
_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?(e[-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?(e[-+]?\d+)?$"
_CLOCK = r"^(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>[0-5]\d(?:[.,]\d+)?)$"
_UNITS = {
    Type.SECONDS: r"\s*(s|secs?|seconds?)$",
    Type.LENGTH: r"\s*(s|secs?|seconds?)$",
    Type.PERCENTAGE: r"\s*%$",
    Type.SCORE: r"\s*%$",
    Type.NUMBER: r"\s*[x\u00d7]$",
}


def settle_decimal_mark(columns: Iterable[pl.Series], notation: Notation) -> None:
    """Takes the mark from cells that can be read in only one way, such as 12,5, if they all agree."""
    if notation.decimal_comma is not None:
        return
    columns = list(columns)
    if notation.trusts_points and not any(column.str.contains(",", literal=True).any() for column in columns):
        return
    marks = set()
    for column in columns:
        text = _tidy(column.unique()).str.replace(r"\s*[%a-z]+$", "")
        point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
        marks |= set(comma.filter(point != comma).unique())
    # Outside a file with semicolons, one stray 12,5 must not turn every 1.234 into thousands.
    has_points = any(column.str.contains(".", literal=True).any() for column in columns)
    if marks == {False} or (marks == {True} and (notation.separator == ";" or not has_points)):
        notation.decimal_comma = marks.pop()
    notation.commas_seen |= True in marks


def parse_numbers(text: pl.Series, type_: Type, notation: Notation) -> Parsed:
    values = text.cast(pl.Float64, strict=False)
    if notation.decimal_comma:
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if not notation.trusts_points:
        values = values.set(text.str.contains(".", literal=True), None)
    if values.null_count() == text.null_count():
        return Parsed(values)
    failed = (values.is_null() & text.is_not_null()).arg_true()
    rescued = _written_out(_tidy(text.gather(failed)), type_, notation)
    in_doubt = pl.repeat(False, len(text), eager=True).scatter(failed, rescued["in_doubt"])
    cause = "may have a decimal or a thousands separator: pass --decimal-comma or --decimal-point"
    return Parsed(values.scatter(failed, rescued["value"]), Doubt(in_doubt, cause))


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_many(["\u2212", "\u2019"], ["-", "'"])


def _written_out(text: pl.Series, type_: Type, notation: Notation) -> pl.DataFrame:
    cell = pl.col("cell")
    digits = cell.str.replace(_UNITS[type_], "") if type_ in _UNITS else cell
    point = pl.when(digits.str.contains(_WITH_POINT)).then(_float(digits.str.replace_all("[, ']", "")))
    comma = pl.when(digits.str.contains(_WITH_COMMA)).then(_float(digits.str.replace_all("[. ']", "")))
    in_doubt = (point != comma).fill_null(False) & pl.lit(notation.decimal_comma is None)
    value = pl.when(~in_doubt).then(pl.coalesce(comma, point) if notation.decimal_comma else pl.coalesce(point, comma))
    number: pl.Expr = value
    if type_ in (Type.SCORE, Type.FLAG):
        share = value / pl.when(cell.str.ends_with("%")).then(100).otherwise(1)
        number = pl.coalesce(share, cell.replace_strict(TRUTH, default=None, return_dtype=pl.Float64))
    elif type_ in (Type.SECONDS, Type.LENGTH):
        hours, minutes, seconds = (_float(cell.str.extract(_CLOCK, group)) for group in (1, 2, 3))
        number = pl.coalesce(value, hours.fill_null(0) * 3600 + minutes * 60 + seconds)
    return text.to_frame("cell").lazy().select(value=number, in_doubt=in_doubt).collect()


def _float(text: pl.Expr) -> pl.Expr:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

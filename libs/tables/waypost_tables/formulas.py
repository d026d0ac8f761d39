"""Keeps text in a CSV file from running as a spreadsheet formula, in a way that reading undoes."""

import polars as pl

_RISKY = r"^'*(\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"
# Such as YouTube's. With no bracket, quote, space or bar it can call nothing, and other tools must join on it.
_PLAIN_ID = r"^-[A-Za-z0-9_-]*$"


def guard(text: pl.Series) -> pl.Series:
    """Puts an apostrophe before each cell that a spreadsheet might run."""
    risky = text.str.contains(_RISKY)
    if not risky.any():
        return text
    risky &= ~text.str.contains(_NUMBER)
    if text.name in ("id", "alias") or text.name.endswith("_id"):
        risky &= ~text.str.contains(_PLAIN_ID)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name)


def unguard(text: pl.Series) -> pl.Series:
    marked = text.str.starts_with("'")
    if not marked.any():
        return text
    return text.str.slice(1).zip_with((marked & text.str.contains(_RISKY)).fill_null(False), text)

"""The choices that a single cell can leave open: the order of day and month, and the decimal mark."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl


@dataclass
class Notation:
    """How one file writes times and numbers. What the options leave open is filled in once some cell shows it."""

    time_zone: str | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    semicolons: bool = False  # Such a file may well write a thousand as 1.000.


class Doubt(NamedTuple):
    """Cells that can be read in two ways. They are left null."""

    cells: pl.Series  # Of booleans.
    cause: str  # Follows the quoted value, and names the remedy.


class Parsed(NamedTuple):
    """A column's values, null where the cell is empty, unreadable or in doubt."""

    values: pl.Series
    doubt: Doubt | None = None

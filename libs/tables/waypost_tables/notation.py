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
    separator: str | None = None  # Of delimited text. Other formats hold real numbers, which have a point.
    commas_seen: bool = False  # Some number has a decimal comma, but the file's mark is not settled.

    @property
    def trusts_points(self) -> bool:
        """Whether 1.300 is surely not thirteen hundred."""
        if self.separator is None or self.decimal_comma is False:
            return True
        return not (self.decimal_comma or self.commas_seen or self.separator == ";")


class Doubt(NamedTuple):
    """Cells that can be read in two ways. They are left null."""

    cells: pl.Series  # Of booleans.
    cause: str  # Follows the quoted value, and names the remedy.


class Parsed(NamedTuple):
    """A column's values, null where the cell is empty, unreadable or in doubt."""

    values: pl.Series
    doubt: Doubt | None = None

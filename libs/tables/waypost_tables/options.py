"""What a user can say about a table. Light to import, for command lines."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from zoneinfo import ZoneInfo


class TableError(ValueError):
    """A table cannot be read or written. The message names the file, the line, the cause and any option that helps."""


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open."""

    kind: str | None = None  # --kind
    renames: Mapping[str, str] = field(default_factory=dict)  # --map theirs=ours
    time_zone: str | None = None  # --time-zone, for times that name none; UTC otherwise
    day_first: bool | None = None  # --day-first, --month-first
    encoding: str | None = None  # --encoding; UTF-8 or what a byte-order mark says otherwise
    decimal_comma: bool | None = None  # --decimal-comma, --decimal-point

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.time_zone or "UTC")
        except (KeyError, ValueError, OSError):
            raise TableError(f"--time-zone {self.time_zone} is unknown; use a name such as Europe/Berlin") from None
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise TableError(f"--encoding {self.encoding} is unknown; use a name such as cp1252 or gb18030") from None


class Output(StrEnum):
    """The forms in which rows are written."""

    table = "table"
    csv = "csv"
    json = "json"
    parquet = "parquet"

"""Who may open something and when, as it adds up from a course's outer parts to its inner ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from waypost.catalog.v1.catalog_pb2 import GroupChoice, Placement, Restriction
from waypost_catalog.importing.packages import FileError

_MOST_CONDITIONS = 500
_YEAR_10000 = 253_402_300_800


@dataclass(frozen=True)
class Rules:
    """A rule that cannot be stated here closes the item: better unoffered than offered in vain."""

    closed: bool = False
    release: int = 0  # Unix time; 0 is none.
    close: int = 0
    groups: tuple[tuple[str, ...], ...] = ()
    after: tuple[str, ...] = ()

    def __and__(self, other: "Rules") -> "Rules":
        if other == OPEN:
            return self
        groups, after = dict.fromkeys(self.groups + other.groups), dict.fromkeys(self.after + other.after)
        if self.closed or other.closed or sum(map(len, groups)) + len(after) > _MOST_CONDITIONS:
            return CLOSED
        close = min(filter(None, (self.close, other.close)), default=0)
        return Rules(False, max(self.release, other.release), close, tuple(groups), tuple(after))

    def placement(self, **fields: Any) -> Placement:
        """Sets the date and restriction even when empty, which lifts stored ones."""
        restriction = Restriction(
            closed=self.closed, groups=[GroupChoice(group_ids=ids) for ids in self.groups], after_video_ids=self.after
        )
        if self.close:
            restriction.close_time.seconds = _in_calendar(self.close)
        return Placement(**fields, release_time=Timestamp(seconds=_in_calendar(self.release)), restriction=restriction)


OPEN = Rules()
CLOSED = Rules(closed=True)


def one_of_groups(group_ids: Iterable[str]) -> Rules:
    ids = tuple(dict.fromkeys(group_ids))
    return Rules(groups=(ids,)) if ids else CLOSED


def all_of(parts: Iterable[Rules]) -> Rules:
    rules = OPEN
    for part in parts:
        rules &= part
    return rules


def any_of(ways: Iterable[Rules]) -> Rules:
    """Exact for a choice of groups. Otherwise one way stands for all, so it errs towards closed."""
    possible = [way for way in ways if not way.closed]
    if not possible or OPEN in possible:
        return OPEN if possible else CLOSED
    if all(way == Rules(groups=way.groups[:1]) for way in possible):
        return one_of_groups(group_id for way in possible for group_id in way.groups[0])
    return min(possible, key=lambda way: len(way.groups) + len(way.after))


def unix_time(text: object) -> int:
    """Reads ISO 8601, as UTC if it has no offset. Nothing is 0."""
    if not text:
        return 0
    try:
        time = datetime.fromisoformat(str(text).strip())
    except ValueError:
        raise FileError(f"{str(text)[:40]!r} is not a time") from None
    return _in_calendar(int(time.replace(tzinfo=time.tzinfo or UTC).timestamp()))


def _in_calendar(seconds: int) -> int:
    return min(max(seconds, 0), _YEAR_10000 - 1)

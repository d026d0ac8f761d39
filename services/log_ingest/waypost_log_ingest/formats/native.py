"""Waypost's own JSON: a row of one of the event tables. Rows are typed as columns, since most are heartbeats."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import polars as pl

from waypost_log_ingest.events import KIND, KINDS, SCHEMA, TIME, Decoded, Reject
from waypost_log_ingest.formats.event import filled_columns
from waypost_log_ingest.formats.privacy import Scrub, payload
from waypost_tables.notation import Notation
from waypost_tables.times import parse_times

Id = Annotated[str, Scrub(str)] | int | None  # Opaque, so a dead letter keeps it as it is.
# A row whose position is null is a broken heartbeat, and one that has no such field is a view.
_NO_POSITION = -math.inf
_WORDS = ("kind", "activity", "role")


class Who(msgspec.Struct, gc=False):
    learner_id: Id = None
    alias: Id = None


class Record(Who, gc=False):
    kind: str | None = None
    video_id: Id = None
    time: str | float | None = None
    position: float | None = _NO_POSITION
    rate: float | None = None
    course_id: Id = None
    event_id: Id = None
    seek_to: float | None = None
    duration: float | None = None
    seconds: float | None = None
    watch_percentage: float | None = None
    question_id: Id = None
    correct: float | bool | None = None
    activity: str | None = None
    count: int | None = None
    text: str | None = None
    role: str | None = None
    start: str | float | None = None
    end: str | float | None = None
    passed: bool | None = None
    dropped: bool | None = None


def learner(record: Who) -> str:
    return "" if record.learner_id is None else str(record.learner_id)


def decode_rows(rows: Sequence[Record], lines: Sequence[int], time_zone: str | None) -> Decoded:
    columns = {"line": pl.Series(lines, dtype=pl.Int64)}
    causes: dict[int, str] = {}
    for name, values in filled_columns(rows, Record.__struct_fields__).items():
        if SCHEMA[name] == TIME:
            columns[name] = _times(values, Notation(time_zone), end_of_day=name == "end")
            cause = "is not an ISO 8601 or Unix time"
        else:
            dtype = pl.String() if name == "kind" else SCHEMA[name]
            columns[name], cause = _column(values, dtype), "is out of range"
            if dtype == pl.String:
                columns[name] = _as_in_tables(columns[name], is_word=name in _WORDS)
        if columns[name].has_nulls():
            unread = columns[name].is_null().arg_true()
            causes.update((row, f"{name} {cause}") for row in unread if values[row] not in (None, ""))
    events = _with_kinds(pl.DataFrame(columns))
    if events["kind"].has_nulls():
        causes.update(dict.fromkeys(events["kind"].is_null().arg_true(), "the fields fit no kind of event"))
    if not causes:
        return Decoded(events)
    rejects = [_reject(rows[row], lines[row], cause) for row, cause in causes.items()]
    return Decoded(events.filter(~pl.int_range(pl.len()).is_in(list(causes))), rejects)


def _with_kinds(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives each row the kind that it names, or else the one that its fields imply."""

    def has(*names: str) -> pl.Expr:
        present = [pl.col(name).is_not_null() for name in names if name in rows]
        return pl.any_horizontal(present) if present else pl.lit(False)

    position = pl.col("position") if "position" in rows else pl.lit(None, pl.Float64)
    is_heartbeat = (position != _NO_POSITION).fill_null(~has("seconds", "watch_percentage"))
    implied = (
        (("activity",), pl.lit("activity")),
        (("question_id", "correct"), pl.lit("answer")),
        (("video_id",), pl.when(is_heartbeat).then(pl.lit("heartbeat")).otherwise(pl.lit("view"))),
        (("alias",), pl.lit("alias")),
        (("dropped",), pl.lit("outcome")),
        (("role", "start", "end", "passed"), pl.lit("enrolment")),
    )
    kinds: list[pl.Expr] = [
        pl.when(has(*names)).then(kind) for names, kind in implied if any(name in rows for name in names)
    ]
    changes: dict[str, pl.Expr] = {"position": pl.when(position != _NO_POSITION).then(position)}
    if "kind" in rows:
        named = pl.col("kind")
        # An activity table may well say "view" of a page, or "answer" of a forum post.
        is_kind = named.is_in(KINDS) & (~named.is_in(["view", "answer"]) | has("video_id", "question_id", "correct"))
        kinds.insert(0, pl.when(is_kind).then(named).when(has("kind")).then(pl.lit("activity")))
        activity = pl.col("activity") if "activity" in rows else pl.lit(None, pl.String)
        changes["activity"] = pl.when(~is_kind).then(named).otherwise(activity)
    return rows.with_columns(kind=pl.coalesce(*kinds, pl.lit(None, pl.String)).cast(KIND), **changes)


def _times(values: list[Any], notation: Notation, *, end_of_day: bool) -> pl.Series:
    has_text = isinstance(values[0], str) or str in set(map(type, values))
    cells = _column(values, pl.String() if has_text else pl.Float64())
    return parse_times(cells, notation, end_of_day=end_of_day).values


def _column(values: list[Any], dtype: pl.DataType) -> pl.Series:
    try:
        return pl.Series(values, dtype=dtype)
    except (TypeError, OverflowError):  # Ids may be numbers, and counts too large.
        return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String).cast(
            dtype, strict=False
        )


def _as_in_tables(text: pl.Series, *, is_word: bool) -> pl.Series:
    empty = text == ""
    text = text.set(empty, None) if empty.any() else text
    return text.str.to_lowercase() if is_word else text


def _reject(row: Record, line: int, cause: str) -> Reject:
    fields = {name: value for name, value in msgspec.structs.asdict(row).items() if value not in (None, _NO_POSITION)}
    return Reject(line, cause, payload(msgspec.json.encode(fields), Record), learner(row), str(row.alias or ""))

"""Which events can be stored."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
import polars as pl

from waypost_log_ingest.events import PLAYBACK_KINDS, SCHEMA, TIME, Reject, column

MAX_ID_BYTES = 1024
MAX_TEXT_BYTES = 2**20
MAX_SECONDS = 10**7

_NEEDS = {
    **dict.fromkeys(PLAYBACK_KINDS, ("video_id", "time")),
    "heartbeat": ("video_id", "time", "position"),
    "speed": ("video_id", "time", "rate"),
    "view": ("video_id",),
    "answer": ("question_id", "correct"),
    "activity": ("time", "activity"),
    "enrolment": ("course_id",),
    "alias": ("alias",),
    "outcome": ("course_id", "dropped"),
}
_HIGHEST = {
    **dict.fromkeys(("position", "seek_to", "duration", "seconds"), MAX_SECONDS),
    "rate": 100,
    "watch_percentage": 100,
    "correct": 1,
    "count": 10**9,
}
_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
_EMAIL_ADDRESS = r"[\w.+%-]+@[\w-]+(?:\.[\w-]+)+"


def validate(events: pl.DataFrame) -> tuple[pl.DataFrame, list[Reject]]:
    """The good events, without their empty columns, and a reject for each of the others."""
    events = events.select(
        column(events, name)
        for name in SCHEMA
        if name in ("line", "kind", "learner_id")
        or (name in events.columns and events[name].null_count() < events.height)
    )
    if "text" in events.columns:
        events = events.with_columns(without_addresses(pl.col("text")).str.replace_all("\0", "", literal=True))
    rules, checks = _checks(tuple(events.columns), frozenset(events["kind"].unique().drop_nulls().to_list()))
    broken = events.select(checks).row(0, named=True)
    causes = [pl.when(rules[cause]).then(pl.lit(cause)) for cause in rules if broken[cause]]
    if not causes:
        return events, []
    events = events.with_columns(cause=pl.coalesce(causes))
    return events.filter(pl.col("cause").is_null()).drop("cause"), rejects_of(events.drop_nulls("cause"))


def without_addresses(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(_EMAIL_ADDRESS, "[address]")


def rejects_of(events: pl.DataFrame) -> list[Reject]:
    """For events with a `cause`. The payload is the event in the native JSON form."""
    in_range = (pl.when(pl.col(TIME).is_between(_EARLIEST, _LATEST))).then(pl.col(TIME))
    rows = events.with_columns(in_range.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")).iter_rows(named=True)
    rejects = []
    for row in rows:
        line, cause = row.pop("line"), row.pop("cause")
        # Without its impossible time, a replay would store the event under a wrong one.
        payload = (
            "" if "years" in cause else msgspec.json.encode({k: v for k, v in row.items() if v is not None}).decode()
        )
        rejects.append(Reject(line, cause, payload, row["learner_id"] or "", row.get("alias") or ""))
    return rejects


@lru_cache(maxsize=256)
def _checks(columns: tuple[str, ...], kinds: frozenset[str]) -> tuple[dict[str, pl.Expr], list[pl.Expr]]:
    """By cause, the rows that have each fault; and whether any has. Building them takes longer than a small batch."""
    rules = dict(_rules(SCHEMA.to_frame().select(columns), kinds))
    return rules, [fault.any().alias(cause) for cause, fault in rules.items()]


def _rules(events: pl.DataFrame, kinds: frozenset[str]) -> Iterator[tuple[str, pl.Expr]]:
    for name, dtype in events.schema.items():
        if dtype == TIME:
            yield f"{name} must be in the years 1900 to 8999", ~pl.col(name).is_between(_EARLIEST, _LATEST)
    yield "kind is missing", pl.col("kind").is_null()
    yield "learner_id is missing", pl.col("learner_id").is_null()
    for kind in sorted(kinds):
        for name in _NEEDS[kind]:
            yield (
                f"{name} is missing, which this {kind} needs",
                (pl.col("kind") == kind) & column(events, name).is_null(),
            )
    for name, dtype in events.schema.items():
        value = pl.col(name)
        if name in _HIGHEST:
            yield f"{name} must be from 0 to {_HIGHEST[name]:,}", ~value.is_between(0, _HIGHEST[name])
        elif name == "text":
            yield f"text is over {MAX_TEXT_BYTES:,} bytes", value.str.len_bytes() > MAX_TEXT_BYTES
        elif dtype == pl.String:
            fits = value.str.len_bytes().is_between(1, MAX_ID_BYTES) & ~value.str.contains("\0", literal=True)
            yield f"{name} must be 1 to {MAX_ID_BYTES:,} bytes of text", ~fits

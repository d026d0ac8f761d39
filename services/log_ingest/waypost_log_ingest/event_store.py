"""The events table: everything but playback signals and aliases."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import polars as pl

from waypost_log_ingest.events import IS_STAFF, SCHEMA, TIME, column
from waypost_log_ingest.identity import STANDING_KINDS
from waypost_runtime.errors import failed_precondition
from waypost_storage.database import Transaction


class Untimed(NamedTuple):
    """What to do with a file's untimed rows if their learners have others. ImportEventsRequest says more."""

    policy: Literal["refuse", "append", "replace"] = "refuse"
    keep_after_revision: int = 2**62


FIELDS = (
    *("video_id", "question_id", "course_id", "event_id", "activity", "role", "time", "start", "end", "count"),
    *("seconds", "watch_percentage", "correct", "passed", "dropped", "text"),
)
_UNTIMED = "FROM events WHERE learner_id = ANY(:ids) AND kind = :kind AND time IS NULL AND event_id IS NULL"
_ON_REPEAT = (
    "(kind, learner_id, identity) DO UPDATE SET corrected = true, "
    + ", ".join(f'"{name}" = excluded."{name}"' for name in ("revision", "received", *FIELDS))
    + " WHERE excluded.time < events.time OR (events.time IS NULL AND excluded.time IS NOT NULL)"
    + " OR (excluded.time = events.time AND events.text IS NULL AND excluded.text IS NOT NULL)"  # xAPI omits text.
    + f" OR (events.time IS NULL AND events.kind IN {STANDING_KINDS})"
)


def store_events(transaction: Transaction, events: pl.DataFrame, revision: int) -> None:
    """Takes the schema's columns with `identity` and `received`. Of two with one identity, the earlier stays."""
    if events.height > 1 and events.n_unique(["learner_id", "identity"]) < events.height:
        events = _without_repeats(events)
    rows = events.select(
        "learner_id",
        "identity",
        "received",
        pl.col("kind").cast(pl.String),
        *(pl.col(name).to_physical() for name in FIELDS if name in events.columns),
        revision=revision,
    )
    transaction.upsert("events", rows, _ON_REPEAT)


def _without_repeats(events: pl.DataFrame) -> pl.DataFrame:
    """Decides as _ON_REPEAT does. Of a person's rows in a table of enrolments, a staff role wins."""
    events = events.with_row_index("row").with_columns(column(events, name) for name in ("time", "text", "role"))
    row = pl.col("row").cast(pl.Int64)
    order = pl.when(pl.col("kind").is_in(STANDING_KINDS) & pl.col("time").is_null()).then(-row).otherwise(row)
    ranked = events.sort("time", pl.col("text").is_null(), ~IS_STAFF.fill_null(False), order, nulls_last=True)
    return ranked.unique(["learner_id", "identity"], keep="first").sort("row")


def make_room_for_untimed(transaction: Transaction, events: pl.DataFrame, untimed: Untimed) -> bool:
    """Applies the policy to learners who have other untimed rows already. Returns whether it deleted any."""
    if events.is_empty():
        return False
    deleted = 0
    for (kind,), rows in events.group_by("kind"):
        learner_ids = rows["learner_id"].unique().to_list()
        if untimed.policy == "replace":
            deleted += transaction.change(
                f"DELETE {_UNTIMED} AND revision <= :last", ids=learner_ids, kind=kind, last=untimed.keep_after_revision
            )
        elif untimed.policy == "refuse":
            known = set(transaction.rows(f"SELECT learner_id, identity {_UNTIMED}", ids=learner_ids, kind=kind))
            with_rows = {learner_id for learner_id, _ in known}
            # An identity digests all of its learner's rows in the file, so one row speaks for the rest.
            firsts = rows.filter(pl.col("learner_id").is_first_distinct()).select("learner_id", "identity").rows()
            if clashes := [first[0] for first in firsts if first[0] in with_rows and first not in known]:
                raise failed_precondition(
                    f"these {kind}s have no times, and {len(clashes):,} of their learners (such as {clashes[0]!r}) have"
                    f" other such {kind}s already. Use --replace if this file is a newer version of those, or --append"
                    " if it holds only what came after them"
                )
    return deleted > 0


def read_events(transaction: Transaction, fields: Sequence[str], condition: str, **parameters: object) -> pl.DataFrame:
    """The named fields, after id, learner_id and received. Times stay integers."""
    types = SCHEMA | {"kind": pl.String}
    schema: dict[str, Any] = {"id": pl.Int64, "learner_id": pl.String, "received": pl.Int64}
    schema |= {name: pl.Int64 if types.get(name, TIME) == TIME else types[name] for name in fields}
    names = ", ".join(f'"{name}"' for name in schema)
    return transaction.frame(f"SELECT {names} FROM events WHERE {condition}", schema, **parameters)

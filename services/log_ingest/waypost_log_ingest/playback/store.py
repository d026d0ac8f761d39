"""The viewings table.

A writer joins its own batch and appends the result, without reading. A track whose rows come from several batches is
unsettled: readers join it again from its signals, and `settle` stores that result in place of the pieces.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from waypost_log_ingest.playback.joining import JoinRules, join
from waypost_log_ingest.playback.signals import SENDER_ID, SIGNAL, Pieces, pieces_of
from waypost_storage.database import Transaction


class StoredViewing(NamedTuple):
    id: int
    learner_id: str
    video_id: str
    revision: int
    moved: bool
    watched: bool
    course_id: str | None
    start: int
    end: int
    seconds: float
    estimated_seconds: float
    last_position: float
    duration: float
    received: int
    spans: bytes


_COLUMNS = ", ".join(f'"{name}"' for name in StoredViewing._fields)


def joined_rows(events: pl.DataFrame, received: int, rules: JoinRules) -> pl.DataFrame:
    """A batch of playback events as rows of the table, but for `revision` and `moved`."""
    pieces, names = pieces_of(events, received)
    rows = pl.DataFrame(vars(join(pieces, rules)), schema_overrides={"sender_ids": pl.Binary})
    tracks = names.filter(pl.col("track").is_first_distinct()).select("learner_id", "video_id")
    courses = pl.concat([pl.Series([None], dtype=pl.String), names["course_id"].drop_nulls().unique().sort()])
    return rows.drop("track", "course").with_columns(*tracks[rows["track"]], course_id=courses.gather(rows["course"]))


def append(transaction: Transaction, rows: pl.DataFrame, revision: int) -> None:
    transaction.insert("viewings", rows.with_columns(revision=revision))
    mark_unsettled(transaction, rows["learner_id"].unique().to_list(), revision)


def mark_unsettled(transaction: Transaction, learner_ids: list[str], revision: int) -> None:
    transaction.change("INSERT INTO unsettled VALUES (:revision, :ids)", revision=revision, ids=json.dumps(learner_ids))


def forget_unsettled(transaction: Transaction, learner_ids: list[str]) -> None:
    for revision, listed in transaction.rows("SELECT revision, learner_ids FROM unsettled"):
        if any(json.dumps(learner_id) in listed for learner_id in learner_ids):
            kept = json.dumps(list(set(json.loads(listed)).difference(learner_ids)))
            transaction.change(
                "UPDATE unsettled SET learner_ids = :kept WHERE revision = :revision", kept=kept, revision=revision
            )


def read_viewings(
    transaction: Transaction, rules: JoinRules, learners: str, **parameters: object
) -> list[StoredViewing]:
    """The viewings of the learners that an SQL condition chooses, in no particular order."""
    sql = f"SELECT {_COLUMNS} FROM viewings WHERE {learners}"
    rows = list(map(StoredViewing._make, transaction.rows(sql, **parameters)))
    revisions: dict[tuple[str, str], int] = {}
    unsettled = {row[1:3] for row in rows if revisions.setdefault(row[1:3], row.revision) != row.revision or row.moved}
    if unsettled:
        columns = _rejoin(transaction, [row.id for row in rows if row[1:3] in unsettled], rules)
        columns["id"] = [0] * len(columns["start"])
        rows = [row for row in rows if row[1:3] not in unsettled]
        rows += map(StoredViewing._make, zip(*(columns[name] for name in StoredViewing._fields), strict=True))
    return [row for row in rows if row.watched]


def settle(transaction: Transaction, learner_ids: list[str], rules: JoinRules) -> None:
    unsettled = transaction.rows(
        """
        SELECT id FROM (
            SELECT id, min(revision) OVER track AS oldest, max(revision) OVER track AS newest,
                   max(CAST(moved AS integer)) OVER track AS moved
            FROM viewings WHERE learner_id = ANY(:learner_ids) WINDOW track AS (PARTITION BY learner_id, video_id)
        ) AS pieces WHERE oldest < newest OR moved = 1
        """,
        learner_ids=learner_ids,
    )
    if ids := [row_id for (row_id,) in unsettled]:
        columns = _rejoin(transaction, ids, rules)
        transaction.change("DELETE FROM viewings WHERE id = ANY(:ids)", ids=ids)
        transaction.insert(
            "viewings", pl.DataFrame(columns, schema_overrides={"course_id": pl.String, "sender_ids": pl.Binary})
        )


def _rejoin(transaction: Transaction, ids: list[int], rules: JoinRules) -> dict[str, list[Any]]:
    """Joins whole tracks again, giving the table's columns."""
    rows = transaction.rows(
        "SELECT learner_id, video_id, course_id, revision, duration, received, signals, sender_ids"
        " FROM viewings WHERE id = ANY(:ids)",
        ids=ids,
    )
    learner_ids, video_ids, course_ids, revisions, durations, received, signals, sender_ids = zip(*rows, strict=True)
    numbers: dict[tuple[str, str], int] = {}
    track = np.array([numbers.setdefault(names, len(numbers)) for names in zip(learner_ids, video_ids, strict=True)])
    courses = [None, *sorted(set(course_ids) - {None})]
    course_numbers = {course_id: number for number, course_id in enumerate(courses)}
    size = np.fromiter(map(len, signals), np.int64) // SIGNAL.itemsize
    pieces = Pieces(
        track=track,
        size=size,
        course=np.array([course_numbers[course_id] for course_id in course_ids]),
        duration=np.array(durations),
        received=np.array(received),
        signals=np.frombuffer(b"".join(signals), SIGNAL),
        sender_ids=_sender_ids(sender_ids, size.tolist()),
    )
    joined = join(pieces, rules)
    # A track keeps its newest revision, so settling is no news to a reader's cursor.
    newest = np.zeros(len(numbers), np.int64)
    np.maximum.at(newest, track, revisions)
    columns = {name: value if isinstance(value, list) else value.tolist() for name, value in vars(joined).items()}
    names = list(numbers)
    tracks = [names[number] for number in columns.pop("track")]
    return {
        "learner_id": [learner_id for learner_id, _ in tracks],
        "video_id": [video_id for _, video_id in tracks],
        "course_id": [courses[number] for number in columns.pop("course")],
        "revision": newest[joined.track].tolist(),
        "moved": [False] * len(tracks),
        **columns,
    }


def _sender_ids(packed: Sequence[bytes | None], sizes: list[int]) -> Any:
    if not any(packed):
        return None
    filled = (ids or bytes(size * SENDER_ID.itemsize) for ids, size in zip(packed, sizes, strict=True))
    return np.frombuffer(b"".join(filled), SENDER_ID)

"""When two events are the same one. Playback signals are told apart where they are joined.

An identity is stored, so how it is computed is a file format. It leaves the learner out, which lets it survive an
alias: the table is unique by learner and identity.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from waypost_log_ingest.events import SCHEMA, column

# These say how things stand. Without a time, the newest row for a course replaces the one before.
STANDING_KINDS = ("enrolment", "outcome")
SEQUENCE_KINDS = ("view", "answer", "activity")

_FIELDS = (
    *("video_id", "question_id", "course_id", "time", "seconds", "watch_percentage", "correct"),
    *("activity", "count", "text", "role", "start", "end", "passed", "dropped"),
)


def with_identities(events: pl.DataFrame) -> pl.DataFrame:
    untimed = is_untimed(events)
    parts = [(events.remove(untimed), _identities), (events.filter(untimed), _untimed_identities)]
    return pl.concat([rows.with_columns(identify(rows)) for rows, identify in parts if rows.height])


def _identities(events: pl.DataFrame) -> pl.Series:
    event_id, course_id = column(events, "event_id"), column(events, "course_id")
    subject = pl.coalesce(column(events, "question_id"), column(events, "video_id"), course_id)
    return _hashes(
        events,
        pl.when(event_id.is_not_null())
        .then(_joined("id", subject, event_id))
        .when(pl.col("kind").is_in(STANDING_KINDS) & column(events, "time").is_null())
        .then(_joined("standing", course_id))
        .otherwise(_fields(events)),
    )


def is_untimed(events: pl.DataFrame) -> pl.Expr:
    """Rows whose only identity is their place in their file."""
    anonymous = column(events, "event_id").is_null() & column(events, "time").is_null()
    return anonymous & pl.col("kind").is_in(SEQUENCE_KINDS)


def _untimed_identities(events: pl.DataFrame) -> pl.Series:
    """For all of a file's untimed rows: each one's place, and a digest of its learner's rows."""
    sequence = ("learner_id", "kind")
    placed = events.with_columns(place=pl.int_range(pl.len()).over(sequence))
    rows = placed.with_columns(row=_hashes(placed, _joined("row", pl.col("place"), _fields(events))))
    return _hashes(rows, _joined("untimed", pl.col("row").bitwise_xor().over(sequence), pl.col("place")))


class RepeatCounter:
    """Identical rows of one file are separate events: a retry is a real answer. Gives the repeats ids of their own."""

    def __init__(self) -> None:
        self._seen: list[NDArray[np.int64]] = []  # Sorted hashes, an array for each batch.

    def label(self, events: pl.DataFrame) -> pl.DataFrame:
        """Call it on the file's batches in order."""
        event_id = column(events, "event_id")
        countable = pl.col("kind").is_in(SEQUENCE_KINDS) & event_id.is_null() & column(events, "time").is_not_null()
        rows = events.with_row_index("row").filter(countable)
        if rows.is_empty():
            return events
        hashes = _hashes(rows, _joined("repeat", pl.col("learner_id"), _fields(rows))).to_numpy()
        order = np.argsort(hashes, kind="stable")
        ordered = hashes[order]
        earlier = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
        for seen in self._seen:
            earlier += np.searchsorted(seen, ordered, "right") - np.searchsorted(seen, ordered)
        self._seen.append(ordered)
        while len(self._seen) > 1 and len(self._seen[-2]) <= 2 * len(self._seen[-1]):
            self._seen[-2:] = [np.sort(np.concatenate(self._seen[-2:]), kind="stable")]
        repeats = rows[order[earlier > 0]]
        if repeats.is_empty():
            return events
        labels = (
            "repeat-"
            + pl.Series(earlier[earlier > 0]).cast(pl.String)
            + "-"
            + _hashes(repeats, _fields(repeats)).cast(pl.String)
        )
        event_ids = events.with_columns(event_id)["event_id"].clone().scatter(repeats["row"], labels)
        return events.with_columns(event_id=event_ids)


def _fields(events: pl.DataFrame) -> pl.Expr:
    parts = []
    for name in (name for name in _FIELDS if name in events.columns):
        value = pl.col(name)
        # Whole millionths, since the spelling of a float is not fixed from one library version to the next.
        value = (
            (value * 1e6).round().cast(pl.Int64, strict=False) if SCHEMA[name] == pl.Float64 else value.to_physical()
        )
        parts.append(pl.lit(f"{name}=") + value.cast(pl.String))
    return _joined("fields", *parts)


def _joined(label: str, *parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(pl.lit(label), pl.col("kind").cast(pl.String), *parts, separator="\0", ignore_nulls=True)


def _hashes(events: pl.DataFrame, text: pl.Expr) -> pl.Series:
    texts = events.select(text.cast(pl.Binary)).to_series().to_list()
    return pl.Series("identity", np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(texts)).view(np.int64))

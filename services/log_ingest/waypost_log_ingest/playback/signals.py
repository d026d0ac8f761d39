"""Playback events as packed arrays, the form in which they are joined and stored."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from waypost_log_ingest.events import PLAYBACK_KINDS

# Stored as is, so the layout is a file format. Read as two integers, a signal sorts by time, kind, rate and position.
SIGNAL = np.dtype([("time", "<i8"), ("position", "<f4"), ("rate_percent", "<u2"), ("kind", "<u2")])
SENDER_ID = np.dtype("<u8")
UNKNOWN_POSITION = -1.0


class Signal(IntEnum):
    """In the order that signals of the same millisecond take."""

    PAUSE = 0
    STOP = 1
    SEEK = 2
    SEEK_END = 3
    SPEED = 4
    PLAY = 5
    HEARTBEAT = 6


_SIGNAL_OF_KIND = np.array([Signal[kind.upper()] for kind in PLAYBACK_KINDS], np.uint16)


@dataclass
class Pieces:
    """Runs of signals. Each run belongs to one track, which is one learner with one video."""

    # For each piece.
    track: NDArray[np.int64]  # Numbered from 0.
    size: NDArray[np.int64]
    course: NDArray[np.int64]  # The rank of its id; 0 for none.
    duration: NDArray[np.float64]
    received: NDArray[np.int64]
    # For each signal, piece after piece.
    signals: NDArray[Any]
    sender_ids: NDArray[np.uint64] | None  # Hashes of event ids; 0 for none.


def pieces_of(events: pl.DataFrame, received: int) -> tuple[Pieces, pl.DataFrame]:
    """Also returns each piece's learner_id, video_id and course_id, with its track and course numbers."""
    if (events["kind"] == "seek").any():
        events = pl.concat([events, _seek_ends(events)], how="diagonal")
    present = {name for name in events.columns if events[name].null_count() < events.height}
    groups = (
        events.with_row_index("row")
        .group_by(name for name in ("learner_id", "video_id", "course_id") if name in present)
        .agg("row", duration=pl.col("duration").max() if "duration" in present else pl.lit(0.0))
    )
    if "course_id" not in present:
        groups = groups.with_columns(course_id=pl.lit(None, pl.String))
    groups = groups.sort("learner_id", "video_id").with_columns(
        track=pl.struct("learner_id", "video_id").rle_id().cast(pl.Int64),
        course=pl.col("course_id").rank("dense").fill_null(0).cast(pl.Int64),
    )
    order = groups["row"].explode().to_numpy()
    pieces = Pieces(
        track=groups["track"].to_numpy(),
        size=groups["row"].list.len().cast(pl.Int64).to_numpy(),
        course=groups["course"].to_numpy(),
        duration=groups["duration"].fill_null(0).to_numpy(),
        received=np.full(groups.height, received),
        signals=_packed(events, present).take(order),
        sender_ids=_hashed(events["event_id"]).take(order) if "event_id" in present else None,
    )
    return pieces, groups.select("learner_id", "video_id", "course_id", "track", "course")


def _seek_ends(events: pl.DataFrame) -> pl.DataFrame:
    target = pl.col("seek_to") if "seek_to" in events.columns else pl.lit(None, pl.Float64)
    return events.filter(kind="seek").with_columns(position=target, lands=True)


def _packed(events: pl.DataFrame, present: set[str]) -> NDArray[Any]:
    signals = np.zeros(events.height, SIGNAL)
    signals["time"] = events["time"].to_physical().to_numpy()
    known = events["position"].fill_null(UNKNOWN_POSITION).to_numpy() if "position" in present else UNKNOWN_POSITION
    signals["position"] = known
    if "rate" in present:
        signals["rate_percent"] = (events["rate"].fill_null(0) * 100).round().to_numpy()
    signals["kind"] = _SIGNAL_OF_KIND.take(events["kind"].to_physical().to_numpy())
    if "lands" in present:
        signals["kind"][events["lands"].is_not_null().to_numpy()] = Signal.SEEK_END
    return signals


def _hashed(event_ids: pl.Series) -> NDArray[np.uint64]:
    texts = event_ids.fill_null("").cast(pl.Binary).to_list()
    hashes = np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(texts))
    hashes[event_ids.is_null().to_numpy()] = 0
    return hashes

"""How much of a video was covered. It is worked out on reading, since the catalogue may learn a length at any time."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from waypost.catalog.v1.catalog_pb2 import Video
from waypost_log_ingest.playback.joining import SPAN


def with_coverage(viewings: pl.DataFrame, videos: Mapping[str, Video]) -> pl.DataFrame:
    """Adds coverage, total_coverage, reached and estimated; folds estimated_seconds into seconds and end."""
    known = [videos[video_id] for video_id in viewings["video_id"].unique().to_list() if video_id in videos]
    bounds = pl.DataFrame(
        [(video.video_id, video.clip_start, video.clip_end or video.duration or None) for video in known],
        {"video_id": pl.String, "low": pl.Float64, "high": pl.Float64},
        orient="row",
    )
    low, high = pl.col("low"), pl.col("high")
    viewings = (
        viewings.join(bounds, on="video_id", how="left", maintain_order="left")
        .with_row_index("row")
        .with_columns(low.fill_null(0), high.fill_null(pl.col("duration")))
        .with_columns(
            length=pl.when(high > low).then(high - low), track=pl.col("row").min().over("learner_id", "video_id")
        )
    )
    packed = viewings["spans"].fill_null(b"")
    row = np.repeat(np.arange(viewings.height), packed.bin.size().to_numpy() // SPAN.itemsize)
    spans = np.frombuffer(b"".join(packed.to_list()), SPAN).astype(np.float64)
    spans = spans.clip(viewings["low"].to_numpy()[row, None], viewings["high"].fill_null(0).to_numpy()[row, None])
    tracks, furthest = viewings["track"].to_numpy(), np.full(viewings.height, np.nan)
    np.fmax.at(furthest, row, spans[:, 1])
    viewings = viewings.with_columns(
        furthest=pl.Series(furthest, nan_to_null=True),
        own=_union_lengths(row, spans, viewings.height),
        together=_union_lengths(tracks[row], spans, viewings.height)[tracks],
    )

    length, stated = pl.col("length"), pl.col("watch_percentage") / 100
    played = pl.when(pl.col("spans").is_not_null())
    estimate = pl.min_horizontal(
        "estimated_seconds", length, pl.when(length > 0).then(high - pl.col("last_position")).clip(0)
    )
    return viewings.with_columns(
        seconds=pl.col("seconds") + estimate,
        end=pl.col("end") - ((pl.col("estimated_seconds") - estimate) * 1000).round().cast(pl.Int64),
        estimated=pl.col("estimated_seconds") > 0,
        reached=((pl.col("furthest") - low) / length).round(6),
        coverage=played.then(pl.col("own") / length).otherwise(stated).round(6),
        total_coverage=pl.max_horizontal(played.then(pl.col("together") / length), stated).max().over("track").round(6),
    )


def _union_lengths(owner: NDArray[np.int64], spans: NDArray[np.float64], owners: int) -> NDArray[np.float64]:
    """The length of the union of each owner's spans."""
    edges, owner = spans.ravel(), np.repeat(owner, 2)
    order = np.lexsort((edges, owner))
    open_spans = np.cumsum(1 - 2 * (order % 2))  # Back at 0 after each owner's last edge.
    lengths = np.diff(edges[order]) * (open_spans[:-1] > 0)
    return np.bincount(owner[order][:-1], lengths, owners).astype(np.float64)

"""Reads what learners watched from log_ingest: one learner on every call, or all of them as a stream."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import grpc
import numpy as np
import polars as pl
from cachetools import TTLCache

from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_VIEWINGS, ExportRequest, ExportResponse, GetWatchSequenceRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_pal.histories import NO_VIDEO, Floats, Histories, Ints
from waypost_pal.settings import PalSettings


@dataclass(frozen=True)
class Viewings:
    """Some learners' views, learner by learner and oldest first."""

    learner_ids: Sequence[str]
    lengths: Ints
    video_ids: Sequence[str]
    times: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [learner_id for part in parts for learner_id in part.learner_ids],
            np.concatenate([np.empty(0, np.int64), *(part.lengths for part in parts)]),
            [video_id for part in parts for video_id in part.video_ids],
            np.concatenate([np.empty(0), *(part.times for part in parts)]),
        )

    def in_time_order(self) -> Self:
        """Views without a time come first."""
        order = np.lexsort((np.nan_to_num(self.times, nan=-np.inf), np.arange(len(self.lengths)).repeat(self.lengths)))
        return replace(self, video_ids=[self.video_ids[row] for row in order.tolist()], times=self.times[order])

    def histories(self, number: Callable[[Iterable[str]], Ints]) -> Histories:
        """Without the views of videos that have no number."""
        videos, learners = number(self.video_ids), np.arange(len(self.lengths)).repeat(self.lengths)
        known = videos != NO_VIDEO
        return Histories.from_views(learners[known], videos[known], self.times[known], len(self.lengths))


class WatchSequences:
    """Asks log_ingest every time, so nothing is stale; the cursor spares it from sending an unchanged sequence."""

    def __init__(self, channel: grpc.Channel, settings: PalSettings) -> None:
        self._log = LogIngestServiceStub(channel)
        self._held: TTLCache[str, tuple[str, Viewings]] = TTLCache(
            settings.cached_views, settings.cache_seconds, getsizeof=lambda held: len(held[1].video_ids)
        )
        self._lock = threading.Lock()

    def of(self, learner_id: str) -> Viewings:
        with self._lock:
            held = self._held.get(learner_id)
        request = GetWatchSequenceRequest(learner_id=learner_id, cursor=held[0] if held else "")
        sequence = self._log.GetWatchSequence(request)
        if held and not sequence.reset:
            return held[1]
        millis = np.array(sequence.start_millis[:], dtype=np.float64)
        times = np.where(millis == 0, np.nan, millis / 1000)
        viewings = Viewings([learner_id], np.array([len(times)]), sequence.video_ids[:], times)
        with self._lock:
            if 0 < len(times) <= self._held.maxsize:
                self._held[learner_id] = sequence.cursor, viewings
            else:
                self._held.pop(learner_id, None)
        return viewings


def export(channel: grpc.Channel, request: ExportRequest) -> Iterator[Viewings]:
    request.table = TABLE_VIEWINGS
    for rows in _whole_learners(LogIngestServiceStub(channel).Export(request)):
        learners = rows["learner_id"].rle().struct.unnest()
        # Equal ids share one string, which keeps millions of views small.
        video_ids = rows["video_id"].unique()
        numbers = rows["video_id"].cast(pl.Enum(video_ids)).to_physical().to_numpy()
        yield Viewings(
            learners["value"].to_list(),
            learners["len"].to_numpy().astype(np.int64),
            video_ids.to_numpy()[numbers].tolist(),
            (rows["start"].dt.epoch("ms") / 1000).to_numpy(),
        )


def _whole_learners(parts: Iterable[ExportResponse]) -> Iterator[pl.DataFrame]:
    """A message may end within a learner's rows, so its last learner waits for the next."""
    held = None
    for part in parts:
        rows = pl.read_ipc_stream(part.arrow, columns=["learner_id", "video_id", "start"])
        rows = rows if held is None else pl.concat([held, rows])
        is_last = pl.col("learner_id") == pl.col("learner_id").last()
        held = rows.filter(is_last)
        if held.height < rows.height:
            yield rows.remove(is_last)
    if held is not None:
        yield held

"""Sparse tables over pairs, which grow with the pairs seen and not with the square of the catalogue."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import NO_VIDEO, Floats, Ints

VIDEO_BITS = 24
VIDEO_MASK = (1 << VIDEO_BITS) - 1
_LAST_KEY = np.iinfo(np.int64).max


def pair_keys(sources: Ints, videos: Ints) -> Ints:
    return sources << VIDEO_BITS | videos


@dataclass(frozen=True)
class PairTable:
    """A row of values for some pairs of a source (a video or a context) and a video; zeros for all others."""

    keys: Ints  # sorted; the last is a sentinel
    values: Floats  # [keys, channels]; the last row is zeros

    @classmethod
    def of(cls, sorted_keys: Ints, values: Floats) -> Self:
        return cls(
            np.append(sorted_keys, _LAST_KEY),
            np.concatenate([values, np.zeros((1, values.shape[1]))], dtype=np.float32),
        )

    def look_up(self, keys: Ints) -> Floats:
        rows = self.keys.searchsorted(keys)
        return self.values.take(np.where(self.keys.take(rows) == keys, rows, -1), axis=0)


def strongest(sorted_keys: Ints, strengths: Floats, video_count: int, count: int) -> tuple[Ints, Floats]:
    """Each source's `count` strongest videos and their strengths, [video_count + 1, count], padded with NO_VIDEO.

    The extra row is empty, so that NO_VIDEO can be looked up like any video.
    """
    keys, strengths = sorted_keys[strengths > 0], strengths[strengths > 0]
    sources = keys >> VIDEO_BITS
    order = np.argsort(sources + 1 / (1 + strengths.astype(np.float64)), kind="stable")
    ranks = np.arange(len(keys)) - np.searchsorted(sources, np.arange(video_count))[sources]
    kept = ranks < count
    videos = np.full((video_count + 1, count), NO_VIDEO)
    values = np.zeros((video_count + 1, count), dtype=np.float32)
    videos[sources[kept], ranks[kept]] = keys[order[kept]] & VIDEO_MASK
    values[sources[kept], ranks[kept]] = strengths[order[kept]]
    return videos, values

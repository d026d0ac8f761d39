"""Picks the few dozen videos that are worth the ranker's time, without a look at the whole catalogue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from waypost_pal.counts import Counts
from waypost_pal.histories import NO_VIDEO, Flags, Floats, Histories, Ints
from waypost_pal.pairs import PairTable, pair_keys
from waypost_pal.syllabus import Syllabus

VOTERS = 8  # the newest views vote for all that follows them; older ones only for their likeliest successor
_VOTES = (1 / np.arange(1, VOTERS + 1, dtype=np.float32))[:, None]
_FEW_ALLOWED = 512  # so few are all weighed, whoever voted for them


class Votes(NamedTuple):
    videos: Ints  # [histories, ...]
    weights: Floats | float = 0.0


class Watched:
    def __init__(self, histories: Histories) -> None:
        owners, places = histories.views()
        keys, latest = np.unique(pair_keys(owners, histories.videos[places])[::-1], return_index=True)
        self._table = PairTable.of(keys, (histories.ends[owners] - places)[::-1][latest, None] ** -0.35)

    def recency(self, videos: Ints) -> Floats:
        """For videos [histories, ...]: 1 for the newest view, less for older ones, 0 for one that is not watched."""
        rows = np.arange(len(videos)).reshape(-1, *[1] * (videos.ndim - 1))
        return self._table.look_up(pair_keys(rows, videos))[..., 0]


def syllabus_votes(latest: Ints, syllabus: Syllabus, weight: float) -> Votes:
    voters = latest[:, :VOTERS]
    return Votes(syllabus.following[voters], syllabus.following_nearness[voters] * (weight * _VOTES**2))


def count_votes(counted: Ints, eras: Ints, counts: Counts) -> list[Votes]:
    voters = counted[:, :VOTERS]
    return [
        Votes(counts.trending[eras]),
        Votes(counts.followers[voters], counts.follower_shares[voters] * _VOTES),
        Votes(counts.followers[counted, 0], counts.follower_shares[counted, 0] * 0.1),
    ]


def reserve(histories: Histories, by_popularity: Ints, allowed: Flags, size: int) -> Votes:
    """Enough of the most popular allowed videos to fill the shortlist, whatever is watched."""
    needed = size + histories.lengths[:, None]
    if np.count_nonzero(allowed) <= _FEW_ALLOWED:
        needed = needed + _FEW_ALLOWED
    most = int(needed.max())
    videos = (head := by_popularity[: 4 * most])[allowed[head]]
    videos = (videos if len(videos) >= most else by_popularity[allowed[by_popularity]])[:most]
    return Votes(np.where(np.arange(len(videos)) < needed, videos, NO_VIDEO))


def tallied(votes: Sequence[Votes]) -> tuple[Ints, Floats]:
    """[histories, any]: each row's distinct videos in order, which makes them quicker to look up, and their votes."""
    count = len(votes[0].videos)
    videos = np.concatenate([each.videos.reshape(count, -1) for each in votes], 1)
    weights = np.concatenate([np.broadcast_to(w, v.shape).reshape(count, -1) for v, w in votes], 1)
    order, rows = videos.argsort(1), np.arange(count)[:, None]
    videos, places = videos[rows, order], np.zeros_like(videos)
    np.cumsum(videos[:, 1:] != videos[:, :-1], 1, out=places[:, 1:])
    distinct = np.full((count, int(places[:, -1].max()) + 1), NO_VIDEO)
    distinct[rows, places] = videos
    totals = np.bincount((rows * distinct.shape[1] + places).ravel(), weights[rows, order].ravel(), distinct.size)
    return distinct, totals.reshape(distinct.shape).astype(np.float32)


def best_open(videos: Ints, scores: Floats, watched: Watched, allowed: Flags, size: int) -> tuple[Ints, Flags]:
    """The columns of each row's `size` best videos, and which of those are allowed and not yet watched.

    No score may be negative.
    """
    costs = np.where(allowed[videos] & (videos != NO_VIDEO) & (watched.recency(videos) == 0), -scores, 1)
    columns = np.sort(costs.argsort(1, kind="stable")[:, :size])
    is_open = np.take_along_axis(costs, columns, 1) <= 0
    if missing := size - columns.shape[1]:
        padding = (0, 0), (0, missing)
        columns, is_open = np.pad(columns, padding), np.pad(is_open, padding)
    return columns, is_open

"""Picks the few dozen videos that are worth the ranker's time. Only this step looks at the whole catalogue."""

import numpy as np

from waypost_pal.counts import Counts
from waypost_pal.histories import Flags, Floats, Histories, Ints
from waypost_pal.syllabus import Syllabus

VOTERS = 8  # the newest views vote for all that follows them; older ones only for their likeliest successor
_VOTES = (1 / np.arange(1, VOTERS + 1, dtype=np.float32))[:, None]


def recency_of(histories: Histories, video_count: int) -> Floats:
    """[histories, videos + 1]: 1 for the newest view, less for older ones, 0 for a video that is not watched."""
    recency = np.zeros((len(histories), video_count + 1), np.float32)
    owners, places = histories.views()
    recency[owners, histories.videos[places]] = (histories.ends[owners] - places) ** -0.35
    return recency


def add_votes(scores: Floats, videos: Ints, votes: Floats) -> None:
    """Adds votes [histories, ...] to scores [histories, videos + 1], whose last column takes those for NO_VIDEO."""
    cells = videos.reshape(len(scores), -1) + np.arange(0, scores.size, scores.shape[1])[:, None]
    np.add.at(scores.reshape(-1), cells.reshape(-1), votes.reshape(-1))  # -1 lands in another row's last column


def add_syllabus_votes(scores: Floats, latest: Ints, syllabus: Syllabus, weight: float) -> None:
    voters = latest[:, :VOTERS]
    add_votes(scores, syllabus.following[voters], syllabus.following_nearness[voters] * (weight * _VOTES**2))


def add_count_votes(scores: Floats, counted: Ints, eras: Ints, counts: Counts) -> None:
    voters = counted[:, :VOTERS]
    scores[:, : counts.video_count] += counts.trends[eras, 0, :-1]
    add_votes(scores, counts.followers[voters], counts.follower_shares[voters] * _VOTES)
    add_votes(scores, counts.followers[counted, 0], counts.follower_shares[counted, 0] * 0.1)


def best_open(scores: Floats, recency: Floats, allowed: Flags, size: int) -> tuple[Ints, Flags]:
    """Each row's `size` best videos, in no order of merit, and which of them are allowed and not yet watched.

    No score may be negative.
    """
    costs = np.where((recency[:, :-1] == 0) & allowed, -scores[:, :-1], 1)
    size = min(size, costs.shape[1])
    videos = np.sort(costs.argpartition(size - 1)[:, :size])  # Sorted, they are quicker to look up.
    return videos, costs[np.arange(len(costs))[:, None], videos] <= 0

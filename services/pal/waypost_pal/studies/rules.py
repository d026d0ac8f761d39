"""The two baselines that need no training."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from waypost_pal.histories import Floats, Histories, Ints
from waypost_pal.training.protocols import Scorer


def pop(training: Histories, video_count: int) -> Scorer:
    """POP: the most viewed videos first."""
    views = np.bincount(training.videos[training.views()[1]], minlength=video_count).astype(np.float32)
    return lambda cases: np.broadcast_to(views, (len(cases), video_count))


def kss(courses: Collection[Ints], video_count: int) -> Scorer:
    """KSS: the lessons after the last one watched, then those before it, nearest first; then first lessons."""
    places: dict[int, list[tuple[Ints, int]]] = defaultdict(list)
    openings = np.zeros(video_count, np.float32)
    for lessons in courses:
        np.maximum.at(openings, lessons, 1 / np.arange(2, len(lessons) + 2))
        for place, video in enumerate(lessons.tolist()):
            places[video].append((lessons, place))

    def score(cases: Histories) -> Floats:
        scores = np.tile(openings, (len(cases), 1))
        for row, start, end in zip(scores, cases.starts, cases.ends, strict=True):
            latest = next((places[video] for video in cases.videos[start:end][::-1] if video in places), [])
            for lessons, place in latest:
                ahead = np.arange(len(lessons)) - place
                row[lessons] = np.maximum(row[lessons], 1 + (ahead > 0) + 1 / (1 + np.abs(ahead)))
        return scores

    return score

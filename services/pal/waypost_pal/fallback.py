"""The ranking for when no model can answer: the lessons that follow the learner's last ones, then popular videos."""

import numpy as np

from waypost_pal.histories import Flags, Floats, Histories
from waypost_pal.ranking import Ranking
from waypost_pal.shortlist import VOTERS, add_syllabus_votes, best_open, recency_of
from waypost_pal.syllabus import Syllabus


class FallbackRanker:
    def __init__(self, syllabus: Syllabus, popularity: Floats) -> None:
        """`popularity` covers the first videos, in any unit. Among equals, early lessons come first."""
        self._syllabus = syllabus
        self._scores = 1e-6 * (syllabus.places[:, 0] + 1e-3)
        self._scores[: len(popularity)] += 0.01 * popularity / (popularity.max(initial=0) or 1)

    def rank(self, histories: Histories, allowed: Flags, top: int) -> Ranking:
        scores = np.tile(self._scores, (len(histories), 1))
        if histories.lengths.any():
            add_syllabus_votes(scores, histories.latest(VOTERS)[0], self._syllabus, weight=1)
        videos, is_open = best_open(scores, recency_of(histories, len(allowed)), allowed, top)
        return Ranking.of(videos, np.take_along_axis(scores, videos, 1), is_open, top)

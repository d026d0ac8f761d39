"""The ranking for when no model can answer: the lessons that follow the learner's last ones, then popular videos."""

import numpy as np

from waypost_pal.histories import Flags, Floats, Histories
from waypost_pal.ranking import Ranking
from waypost_pal.shortlist import VOTERS, Watched, best_open, reserve, syllabus_votes, tallied
from waypost_pal.syllabus import Syllabus


class FallbackRanker:
    def __init__(self, syllabus: Syllabus, popularity: Floats) -> None:
        """`popularity` covers the first videos, in any unit. Among equals, early lessons come first."""
        self._syllabus = syllabus
        self._scores = 1e-6 * (syllabus.places[:, 0] + 1e-3)
        self._scores[: len(popularity)] += 0.01 * popularity / (popularity.max(initial=0) or 1)
        self._by_popularity = np.argsort(-self._scores[:-1], kind="stable")

    def rank(self, histories: Histories, allowed: Flags, top: int) -> Ranking:
        votes = [reserve(histories, self._by_popularity, allowed, top)]
        if histories.lengths.any():
            votes.append(syllabus_votes(histories.latest(VOTERS)[0], self._syllabus, weight=1))
        videos, scores = tallied(votes)
        scores += self._scores[videos]
        columns, is_open = best_open(videos, scores, Watched(histories), allowed, top)
        return Ranking.of(np.take_along_axis(videos, columns, 1), np.take_along_axis(scores, columns, 1), is_open, top)

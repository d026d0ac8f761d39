from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import NO_VIDEO, Flags, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    videos: Ints  # [histories, top], best first; NO_VIDEO where none is left to recommend
    scores: Floats  # each one's share of its shortlist's weight

    @classmethod
    def of(cls, videos: Ints, weights: Floats, is_open: Flags, top: int) -> Self:
        """From a shortlist whose weights are 0 or more."""
        rows = np.arange(len(videos))[:, None]
        order = np.where(is_open, -weights, 1).argsort(kind="stable")[:, :top]
        shares = weights[rows, order] / ((weights * is_open).sum(1, keepdims=True) + 1e-30)
        return cls(np.where(is_open, videos, NO_VIDEO)[rows, order], shares)

    def ranks_of(self, videos: Ints) -> Floats:
        """The rank of each history's given video, from 1; infinity if it is not here."""
        found = self.videos == videos[:, None]
        return np.where(found.any(1), found.argmax(1) + 1, np.inf)


def figures(ranks: Floats) -> dict[str, float]:
    return {
        "ndcg_10": float(np.mean((ranks <= 10) / np.log2(ranks + 1))),
        "recall_1": float(np.mean(ranks == 1)),
        "recall_10": float(np.mean(ranks <= 10)),
    }

"""Where a model ranks the true next video: in the whole catalogue, and beside the paper's 100 popular negatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import Floats, Histories, Ints

Scorer = Callable[[Histories], Floats]  # [histories, videos]; higher is likelier

PROTOCOLS = {"catalogue": "Whole catalogue", "popular-100": "Against the 100 most popular unwatched videos"}
MOST_CASES = 50_000  # Each is scored against every video, so more would make the work quadratic.
_NEGATIVES = 100
_SCORES_AT_ONCE = 2**23
_MOST_ROWS = 512


@dataclass(frozen=True)
class Judge:
    """Watched videos never compete. Equal scores go by lot, so the order of the ids cannot help a model."""

    viewers: Ints
    lots: Ints
    by_popularity: Ints

    @classmethod
    def of(cls, training: Histories, video_count: int) -> Self:
        viewers = np.bincount(training.videos[training.first_views()], minlength=video_count)
        lots = np.random.default_rng(0).permutation(video_count)
        return cls(viewers, lots, np.lexsort((lots, -viewers)))

    def ranks(self, scorer: Scorer, cases: Histories) -> dict[str, Floats]:
        step = int(np.clip(_SCORES_AT_ONCE // len(self.lots), 1, _MOST_ROWS))
        batches = (cases[start : start + step] for start in range(0, len(cases), step))
        ranks = np.concatenate([self._ranks(scorer(batch), batch) for batch in batches], axis=1)
        return dict(zip(PROTOCOLS, ranks, strict=True))

    def _ranks(self, scores: Floats, cases: Histories) -> Floats:
        rows, targets = np.arange(len(cases)), cases.videos[cases.ends]
        owners, places = cases.views()
        rivals = np.ones(scores.shape, dtype=bool)
        rivals[owners, cases.videos[places]] = rivals[rows, targets] = False
        own = scores[rows, targets, None]
        # Written so that a model whose scores have become NaN loses.
        ahead = rivals & ~((scores < own) | ((scores == own) & (self.lots > self.lots[targets, None])))
        popular = self.by_popularity[: _NEGATIVES + cases.lengths.max() + 1]
        negatives = rivals[:, popular].cumsum(1) <= _NEGATIVES
        return np.asarray(1.0 + np.stack([np.count_nonzero(ahead, axis=1), (ahead[:, popular] & negatives).sum(1)]))


def gains(ranks: Floats, top: int = 10) -> Floats:
    """Each case's NDCG."""
    return (ranks <= top) / np.log2(ranks + 1)


def ndcg(ranks: Floats, top: int = 10) -> float:
    return float(gains(ranks, top).mean())


def table_figures(ranks: Floats) -> dict[str, float]:
    """The columns of the paper's tables IV and V."""
    return {
        "ndcg_1": ndcg(ranks, 1),
        "ndcg_5": ndcg(ranks, 5),
        "recall_5": float(np.mean(ranks <= 5)),
        "ndcg_10": ndcg(ranks, 10),
        "recall_10": float(np.mean(ranks <= 10)),
    }

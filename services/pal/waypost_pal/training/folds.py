"""Which views teach the ranker, and what is kept from seeing them.

An example's counts come from the learners of other folds. Its PAL scores come from a PAL that was kept from its view;
PAL can spare only some folds' views, so the other examples teach the ranker to go by the counts alone.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from waypost_pal.histories import Flags, Histories, Ints
from waypost_pal.training.config import RankerConfig

_MOST_VALIDATED = 2000
_FEWEST_FOLDS = 3


@dataclass(frozen=True)
class Folds:
    histories: Histories
    of_learners: Ints  # -1 for those who give no example
    prefixes: Histories
    owners: Ints
    blended: Flags  # the prefixes that PAL scores
    validated: Flags

    @classmethod
    def of(cls, histories: Histories, config: RankerConfig, random: np.random.Generator, after: float | None) -> Self:
        """With `after`, only views later than that time are validated on."""
        prefixes = _latest_prefixes(histories, config.examples, random)
        owners = histories.starts.searchsorted(prefixes.starts)
        givers, folds = random.permutation(np.unique(owners)), np.full(len(histories), -1)
        # Each fold costs a recount, and where most learners give no example, fewer folds leave out as little.
        count = max(math.ceil(config.folds * len(givers) / len(histories)), _FEWEST_FOLDS)
        folds[givers] = np.arange(len(givers)) % count
        blended = folds[owners] < round(count * config.blended_share)
        unseen = True if after is None else histories.times[prefixes.ends] > after
        last_views = np.flatnonzero(blended & unseen & (np.diff(owners, append=-1) != 0))
        validated = np.zeros_like(blended)
        validated[random.permutation(last_views)[: min(_MOST_VALIDATED, blended.sum() // 4 + 1)]] = True
        return cls(histories, folds, prefixes, owners, blended, validated)

    @property
    def of_prefixes(self) -> Ints:
        return self.of_learners[self.owners]

    def kept_from_pal(self) -> tuple[Histories, Histories]:
        """The histories without the blended views, and the prefixes of those views."""
        ends = self.histories.ends.copy()
        np.minimum.at(ends, self.owners[self.blended], self.prefixes.ends[self.blended])
        return replace(self.histories, ends=ends), self.prefixes[self.blended]


def _latest_prefixes(histories: Histories, wanted: int, random: np.random.Generator) -> Histories:
    """About `wanted` prefixes, in the histories' order: each learner's last few, since those are most like today's."""
    depth = 1
    while depth < histories.lengths.max() and np.minimum(histories.lengths - 1, depth + 1).sum() <= wanted:
        depth += 1
    prefixes = histories.before_last(depth)
    return prefixes[np.sort(random.permutation(len(prefixes))[:wanted])]

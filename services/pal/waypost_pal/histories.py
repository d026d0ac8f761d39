"""Many learners' viewing histories as flat arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

NO_VIDEO = -1


def spread(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every index inside the given ranges, beside the number of the range that holds it."""
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - lengths.cumsum())[owners]


@dataclass(frozen=True)
class Histories:
    """History `i` is `videos[starts[i]:ends[i]]`, oldest first. Histories may overlap, so a prefix costs no copy."""

    videos: Ints
    times: Floats  # Unix seconds; NaN where unknown
    starts: Ints
    ends: Ints

    @classmethod
    def from_views(cls, learners: Ints, videos: Ints, times: Floats, learner_count: int) -> Self:
        """From views sorted by learner, then time. Adjacent views of one video become one."""
        kept = np.ones(len(videos), dtype=bool)
        kept[1:] = (videos[1:] != videos[:-1]) | (learners[1:] != learners[:-1])
        lengths = np.bincount(learners[kept], minlength=learner_count)
        ends = lengths.cumsum()
        return cls(videos[kept], times[kept], ends - lengths, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Flags | slice) -> Self:
        return type(self)(self.videos, self.times, self.starts[rows], self.ends[rows])

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def views(self) -> tuple[Ints, Ints]:
        """Each view's history and its index in `videos`."""
        return spread(self.starts, self.lengths)

    def latest(self, count: int) -> tuple[Ints, Floats]:
        """The last `count` videos and their times, newest first: [histories, count], padded with NO_VIDEO and NaN."""
        places = self.ends[:, None] - np.arange(1, count + 1)
        present = places >= self.starts[:, None]
        videos, times = self.videos.take(places, mode="clip"), self.times.take(places, mode="clip")
        return np.where(present, videos, NO_VIDEO), np.where(present, times, np.nan)

    def first_views(self) -> Flags:
        """For each entry of `videos`, whether it is its learner's first view of that video."""
        owners, places = self.views()
        first = np.zeros(len(self.videos), dtype=bool)
        first[places[np.unique(owners << 32 | self.videos[places], return_index=True)[1]]] = True
        return first

    def sample(self, most: int) -> Self:
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:most])]

    def cut_at(self, prefixes: Self) -> Self:
        """These histories, each cut short at its prefix if it has one."""
        ends = self.ends.copy()
        ends[self.ends.searchsorted(prefixes.ends, side="right")] = prefixes.ends
        return replace(self, ends=ends)

    def before_last(self, count: int) -> Self:
        """The prefixes that end just before each learner's last `count` new videos, which are `videos[ends]`."""
        owners, places = self.views()
        usable = self.first_views()[places] & (places > self.starts[owners])
        owners, places = owners[usable], places[usable]
        later = np.searchsorted(owners, owners, side="right") - np.arange(len(owners))
        return replace(self, starts=self.starts[owners[later <= count]], ends=places[later <= count])

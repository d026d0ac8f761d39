"""A rerun whose videos have new ids inherits what was learned of the originals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import NO_VIDEO, Ints
from waypost_pal.pairs import PairTable, pair_keys


@dataclass(frozen=True)
class Reruns:
    originals: Ints  # [videos + 1]: each copy's original, and any other video itself
    copies: PairTable | None = None  # (course, original): its copy there

    @classmethod
    def of(cls, courses: Ints, copies: Ints | None = None, originals: Ints | None = None) -> Self:
        """`courses` are the syllabus's."""
        every = np.append(np.arange(len(courses) - 1), NO_VIDEO)
        if copies is None or originals is None or not len(copies):
            return cls(every)
        every[copies] = originals
        keys, firsts = np.unique(pair_keys(courses[copies], originals), return_index=True)
        return cls(every, PairTable.of(keys, copies[firsts, None] * 1.0))

    def within(self, courses: Ints, videos: Ints) -> Ints:
        """For videos [histories, ...], their copies in each history's course, where it has them."""
        if self.copies is None:
            return videos
        found = self.copies.look_up(pair_keys(courses.reshape(-1, *[1] * (videos.ndim - 1)), videos))[..., 0]
        return np.where(found > 0, found.astype(np.int64), videos)  # A copy is numbered after its original.

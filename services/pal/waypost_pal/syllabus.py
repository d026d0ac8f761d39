"""The order of videos in their courses. It follows the live catalogue, so it knows videos that no model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import Floats, Ints
from waypost_pal.pairs import PairTable, pair_keys, strongest

_REACH = 8  # lessons further apart than this are only known to share a course


@dataclass(frozen=True)
class Syllabus:
    """Arrays by video end with an empty row, which stands for NO_VIDEO."""

    nearness: PairTable  # (video, video): 1 / lessons ahead, 1 / lessons behind, in any course that holds both
    following: Ints  # [videos + 1, few]: the next lessons, nearest first
    following_nearness: Floats
    neighbours: Ints  # [videos + 1, 3]: two lessons before and one after
    courses: Ints  # [videos + 1]: the largest course that holds the video, from 1; 0 for none
    numbers: Floats  # [videos + 1]: the lessons before it in that course
    places: Floats  # [videos + 1, 3]: 1 / the lesson's number, the share before it, and 1 / its size

    @classmethod
    def of(cls, courses: Sequence[Ints], video_count: int) -> Self:
        """From each course's videos in teaching order."""
        courses = sorted(courses, key=len)
        sizes = np.array([len(course) for course in courses], dtype=np.int64)
        lessons = np.concatenate([np.empty(0, np.int64), *courses])
        owners = np.arange(len(courses)).repeat(sizes)
        numbers = np.arange(len(lessons)) - (sizes.cumsum() - sizes)[owners]
        main_course, places = np.zeros(video_count + 1, np.int64), np.zeros((video_count + 1, 3), np.float32)
        main_numbers = np.zeros(video_count + 1, np.float32)
        main_course[lessons], main_numbers[lessons] = owners + 1, numbers
        places[lessons] = np.column_stack([1 / (numbers + 1), numbers / sizes[owners], 1 / sizes[owners]])

        later, back = np.nonzero(numbers[:, None] > np.arange(_REACH))
        first, second = lessons[later - back - 1], lessons[later]
        keys, rows = np.unique(
            np.concatenate([pair_keys(first, second), pair_keys(second, first)]), return_inverse=True
        )
        nearness = np.zeros((len(keys), 2), np.float32)
        np.maximum.at(nearness, (rows, np.arange(2).repeat(len(later))), np.tile(1 / (back + 1), 2))
        following, following_nearness = strongest(keys, nearness[:, 0], video_count, _REACH)
        preceding, _ = strongest(keys, nearness[:, 1], video_count, 2)
        neighbours = np.column_stack([preceding, following[:, 0]])
        return cls(
            PairTable.of(keys, nearness), following, following_nearness, neighbours, main_course, main_numbers, places
        )

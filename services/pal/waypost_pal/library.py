"""The videos that can be recommended: a model's, joined with the catalogue's as it stands now."""

import math
from collections.abc import Iterable

import numpy as np

from waypost.catalog.v1.catalog_pb2 import Placement
from waypost.catalog_mirror import CatalogMirror
from waypost_pal.histories import NO_VIDEO, Ints
from waypost_pal.syllabus import Syllabus

_LONGEST_TITLE = 60


class Library:
    """Numbers the videos: the given ids first, in their order, and then the rest of the catalogue."""

    def __init__(self, first_ids: Iterable[str], catalog: CatalogMirror) -> None:
        self.catalog_videos, self.catalog_courses = videos, _ = catalog.videos, catalog.courses
        self.deleted_ids = catalog.deleted_video_ids
        self.ids = list(dict.fromkeys([*first_ids, *videos]))
        self._numbers = {video_id: number for number, video_id in enumerate(self.ids)}
        self.titles = [_short(videos[id_].title if id_ in videos else "") or _short(id_) for id_ in self.ids]
        self.places: list[tuple[int, Placement]] = [
            (self._numbers[video_id], place) for video_id, video in videos.items() for place in video.placements
        ]
        lessons: dict[str, list[int]] = {}
        # Lessons without positions keep the catalogue's order.
        for number, place in sorted(self.places, key=lambda lesson: _position(lesson[1])):
            lessons.setdefault(place.course_id, []).append(number)
        self.courses: dict[str, Ints] = {course_id: np.array(each) for course_id, each in lessons.items() if course_id}
        self.syllabus = Syllabus.of(list(self.courses.values()), len(self.ids))

    def numbers(self, video_ids: Iterable[str]) -> Ints:
        """NO_VIDEO for an unknown id."""
        number_of = self._numbers.get
        return np.array([number_of(video_id, NO_VIDEO) for video_id in video_ids], dtype=np.int64)


def _position(place: Placement) -> float:
    return place.position if place.HasField("position") else math.inf


def _short(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 1] + "…"

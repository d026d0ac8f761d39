"""The videos that can be recommended: a model's, joined with the catalogue's as it stands now."""

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from waypost.catalog.v1.catalog_pb2 import Placement, Video
from waypost_pal.histories import NO_VIDEO, Flags, Ints
from waypost_pal.syllabus import Syllabus

_LONGEST_TITLE = 60


class Library:
    """Numbers the videos: the given ids first, in their order, and then the rest of the catalogue."""

    def __init__(self, first_ids: Iterable[str], videos: Mapping[str, Video], deleted_ids: Collection[str]) -> None:
        self.ids = list(dict.fromkeys([*first_ids, *videos]))
        self._numbers = {video_id: number for number, video_id in enumerate(self.ids)}
        self.titles = [_short(videos[id_].title if id_ in videos else "") or _short(id_) for id_ in self.ids]
        self._release_times = np.array([math.inf if video_id in deleted_ids else -math.inf for video_id in self.ids])

        lessons: dict[str, list[tuple[float, int, float]]] = {}
        for video in videos.values():
            number = self._numbers[video.video_id]
            self._release_times[number] = min(map(_release_time, video.placements), default=-math.inf)
            for place in video.placements:
                position = place.position if place.HasField("position") else math.inf
                lessons.setdefault(place.course_id, []).append((position, number, _release_time(place)))
        self._courses = {}
        for course_id, course in lessons.items():
            course.sort(key=lambda lesson: lesson[0])  # Lessons without positions keep the catalogue's order.
            _, numbers, release_times = zip(*course, strict=True)
            self._courses[course_id] = np.array(numbers), np.array(release_times)
        self.syllabus = Syllabus.of([numbers for numbers, _ in self._courses.values()], len(self.ids))

    def numbers(self, video_ids: Iterable[str]) -> Ints:
        """NO_VIDEO for an unknown id."""
        number_of = self._numbers.get
        return np.array([number_of(video_id, NO_VIDEO) for video_id in video_ids], dtype=np.int64)

    def allowed(
        self, now: float, course_id: str = "", only: Iterable[str] | None = None, never: Iterable[str] | None = None
    ) -> Flags:
        allowed = self._release_times <= now
        if course_id:
            numbers, release_times = self._courses.get(course_id, (np.empty(0, np.int64), np.empty(0)))
            allowed &= self._marked(numbers[release_times <= now])
        if only is not None:
            allowed &= self._marked(self.numbers(only))
        if never is not None:
            allowed &= ~self._marked(self.numbers(never))
        return allowed

    def _marked(self, numbers: Ints) -> Flags:
        marks = np.zeros(len(self.ids) + 1, dtype=bool)  # NO_VIDEO marks the extra one
        marks[numbers] = True
        return marks[:-1]


def _release_time(place: Placement) -> float:
    return place.release_time.seconds if place.HasField("release_time") else -math.inf


def _short(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 1] + "…"

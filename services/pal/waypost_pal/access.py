"""Which videos a request may be given: those that pass its filter, and that the learner can open."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from waypost.access import can_open
from waypost.catalog.v1.catalog_pb2 import Placement
from waypost.pal.v1.pal_pb2 import Filter
from waypost_pal.histories import Flags, Ints
from waypost_pal.library import Library

_Lesson = tuple[int, Placement]


class Gates:
    """The catalogue's rules. What depends on the time alone is worked out once, until the next date passes."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.for_groups: list[_Lesson] = []
        self.after_video: dict[str, list[_Lesson]] = {}  # by one of the videos that must be watched first
        dates = {course.start_time.seconds for course in library.catalog_courses.values()}
        for lesson in library.places:
            rules = lesson[1].restriction
            dates |= {lesson[1].release_time.seconds, rules.close_time.seconds}
            if rules.after_video_ids:
                self.after_video.setdefault(rules.after_video_ids[0], []).append(lesson)
            elif rules.groups:
                self.for_groups.append(lesson)
        self._dates = [-math.inf, *sorted(dates), math.inf]
        self._held: tuple[int, Flags, dict[str, list[int]]] | None = None

    def open_to_all(self, now: float, course_id: str) -> Flags:
        period, library = bisect_right(self._dates, now), self.library
        if (held := self._held) is None or held[0] != period:
            anywhere, by_course = np.ones(len(library.ids), dtype=bool), dict[str, list[int]]()
            anywhere[[number for number, _ in library.places]] = False
            for number, place in self.opened(library.places, now):
                by_course.setdefault(place.course_id, []).append(number)
                anywhere[number] = True
            held = self._held = period, anywhere & ~_marked(library, library.numbers(library.deleted_ids)), by_course
        return _marked(library, np.array(held[2].get(course_id, []), np.int64)) if course_id else held[1]

    def opened(
        self, lessons: Iterable[_Lesson], now: float, groups: Iterable[str] = (), watched: Iterable[str] = ()
    ) -> list[_Lesson]:
        groups, watched, courses = set(groups), set(watched), self.library.catalog_courses
        return [each for each in lessons if can_open(each[1], now, groups, watched, courses.get(each[1].course_id))]


@dataclass(frozen=True)
class Access:
    gates: Gates
    wanted: Filter
    now: float

    @property
    def is_personal(self) -> bool:
        return bool(self.gates.after_video)

    def allowed(self, watched: Iterable[str] = ()) -> Flags:
        gates, wanted, library = self.gates, self.wanted, self.gates.library
        allowed = gates.open_to_all(self.now, wanted.course_id)
        watched = set(watched)
        guarded = [lesson for video_id in watched for lesson in gates.after_video.get(video_id, ())]
        if guarded := guarded + (gates.for_groups if wanted.group_ids else []):
            lessons = gates.opened(guarded, self.now, wanted.group_ids, watched)
            numbers = [number for number, place in lessons if wanted.course_id in ("", place.course_id)]
            allowed = allowed | _marked(library, np.array(numbers, np.int64))
        if wanted.HasField("allow"):
            allowed = allowed & _marked(library, library.numbers(wanted.allow.video_ids))
        if wanted.exclude.video_ids:
            allowed = allowed & ~_marked(library, library.numbers(wanted.exclude.video_ids))
        return allowed


def _marked(library: Library, numbers: Ints) -> Flags:
    marks = np.zeros(len(library.ids) + 1, dtype=bool)  # NO_VIDEO marks the extra one
    marks[numbers] = True
    return marks[:-1]

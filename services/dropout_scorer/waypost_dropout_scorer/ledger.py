"""Learners' enrolments and timed events as flat arrays. Times are Unix milliseconds."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

DAY = 86_400_000
NEVER = 2**60
NO_ITEM = 0
LAPSED_DAYS = 7
# The kinds that every platform shares. The platform's own kinds of activity are numbered after them.
VIEW, ANSWER, POST = range(3)
SHARED_KINDS = 3


@dataclass(frozen=True)
class Course:
    course_id: str
    start: int  # -NEVER if unknown.
    end: int  # NEVER if unknown.
    releases: Ints  # When each of its videos became available, in order.


@dataclass(frozen=True)
class Events:
    """Learner by learner, oldest first."""

    enrolment: Ints  # -1 if its course is unknown.
    time: Ints
    end: Ints  # Later than `time` only for a viewing.
    received: Ints
    kind: Ints
    count: Floats
    item: Ints  # A hash of the video or question.
    novel: Flags  # Whether it is the enrolment's first view of that video or answer to that question.
    seconds: Floats
    share: Floats  # A viewing's coverage or an answer's grade; NaN if there is none.


@dataclass(frozen=True)
class Enrolments:
    """A row for each learner and course that an enrolment or an event ties together, ordered by both ids."""

    learner_ids: pl.Series
    learner: Ints  # A hash of the id, which is the same in every ledger.
    course: Ints
    start: Ints  # As enrolled; -NEVER if unknown.
    begins: Ints  # When it is first known: by the enrolment or by an event.
    end: Ints  # NEVER while it is open.
    passed: Flags
    last_event: Ints  # -NEVER if there is none.
    events_from: Ints  # The range of the learner's events, in all of their courses.
    events_to: Ints


@dataclass(frozen=True)
class Ledger:
    courses: list[Course]
    activities: list[str]  # The name of kind SHARED_KINDS + n.
    enrolments: Enrolments
    events: Events

    @cached_property
    def course_numbers(self) -> dict[str, int]:
        return {course.course_id: number for number, course in enumerate(self.courses)}

    @cached_property
    def enrolments_by_course(self) -> list[Ints]:
        return grouped(self.enrolments.course, len(self.courses))

    @cached_property
    def events_by_course(self) -> list[Ints]:
        course = np.append(self.enrolments.course, len(self.courses))[self.events.enrolment]
        return grouped(course, len(self.courses))

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each enrolment's learner id and course id."""
        course_ids = [self.courses[number].course_id for number in self.enrolments.course.tolist()]
        return list(zip(self.enrolments.learner_ids.to_list(), course_ids, strict=True))

    @cached_property
    def rows(self) -> dict[tuple[str, str], int]:
        return {pair: row for row, pair in enumerate(self.pairs)}

    @cached_property
    def timelines(self) -> list[Ints]:
        """When things happened in each course, in order, but for what is dated after its receipt or its end."""
        events, now, timelines = self.events, now_millis(), []
        for course, dated in zip(self.courses, self.events_by_course, strict=True):
            at = dated[events.time[dated] <= np.minimum(events.received[dated], course.end)]
            over = events.end[at] <= min(course.end, now)
            timelines.append(np.sort(np.where(over, events.end[at], events.time[at])))
        return timelines

    def newest(self, course: int, until: int = NEVER) -> int:
        """-NEVER if nothing had happened by then."""
        place = self.timelines[course].searchsorted(until, side="right")
        return int(self.timelines[course][place - 1]) if place else -NEVER

    def current(self, course: int, rows: Ints, as_of: int, standing_time: int) -> Flags:
        """Who among a course's enrolments had joined by `as_of`, and had neither left nor passed by `standing_time`.

        The store does not say when someone passed, so their last event stands for that.
        """
        enrolments = self.enrolments
        finished = np.minimum(enrolments.last_event[rows], self.courses[course].end) <= standing_time
        staying = (enrolments.end[rows] >= standing_time) & ~(enrolments.passed[rows] & finished)
        return np.asarray((enrolments.begins[rows] <= as_of) & staying)


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def grouped(numbers: Ints, count: int) -> list[Ints]:
    """For each number below `count`, the places that hold it, in order."""
    ends = np.bincount(numbers, minlength=count).cumsum()[:count]
    order: Ints = np.argsort(numbers.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, ends)[:count]


def run_starts(*columns: Ints) -> Flags:
    """Where any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def ratio(part: Floats | Ints | float, whole: Floats | Ints | float) -> Floats:
    """NaN where the whole is nothing."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))

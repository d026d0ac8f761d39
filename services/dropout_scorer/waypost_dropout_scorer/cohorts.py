"""How a course's learners as a whole stood at the start of a day (UTC), and the people whom each one talks with."""

import threading
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from waypost_dropout_scorer.ledger import DAY, NEVER, NO_ITEM, POST, Floats, Ints, Ledger, ratio, run_starts

MONTH = 30
_KEPT_LEARNERS = 2_000_000


@dataclass(frozen=True)
class Cohort:
    start: int  # The course's, or else that of its first event; NEVER if there is neither.
    figures: dict[str, float]
    missed: Floats  # By days of silence, up to MONTH: the share of the month's visits that fell within them.
    active_days: Floats  # Each learner's, in order.
    items: Floats  # How many videos and questions each has tried, in order.
    talkers: Ints  # The hashed ids of those who share a conversation with someone, in order.
    contacts: Floats  # For each of them, the other people in their conversations,
    active_contacts: Floats  # and how many of those came in the last week.


class _Attendance:
    """A course's events by the first midnight that is not before them, so that a day's cohort sees nothing later."""

    def __init__(self, ledger: Ledger, course: int) -> None:
        events, at, rows = ledger.events, ledger.events_by_course[course], ledger.enrolments_by_course[course]
        member, day = np.searchsorted(rows, events.enrolment[at]), -(-events.time[at] // DAY)
        visits = run_starts(member, day)
        self._start, self._learners = ledger.courses[course].start, ledger.enrolments.learner[rows]
        self._member, self._day = member[visits], day[visits]
        self._items = np.bincount(visits.cumsum() - 1, events.novel[at])

        # Events name no threads. A conversation is a week under one video, or a day elsewhere in the forum.
        posts = events.kind[at] == POST
        item, day = events.item[at[posts]], day[posts]
        places = np.column_stack([item, np.where(item == NO_ITEM, day, day // 7)])
        conversation = np.unique(places, axis=0, return_inverse=True)[1].ravel()
        firsts = np.unique(member[posts] * len(conversation) + conversation, return_index=True)[1]
        self._posts = member[posts][firsts], conversation[firsts], day[firsts]

    def on(self, day: int) -> Cohort:
        past = self._day <= day
        member, ago, size = self._member[past], day - self._day[past], len(self._learners)
        days = np.bincount(member, minlength=size)
        this_week, last_week, earlier = (
            np.bincount(member[chosen], minlength=size) > 0 for chosen in (ago < 7, (ago >= 7) & (ago < 14), ago >= 7)
        )
        seen = days > 0
        visits = np.append(0, np.bincount(ago[ago < MONTH], minlength=MONTH).cumsum())
        figures = {
            "size": seen.sum(),
            "active_share": ratio(this_week.sum(), seen.sum()),
            "trend": ratio(this_week.sum(), last_week.sum()),
            "return_rate": ratio((this_week & last_week).sum(), last_week.sum()),
            "newcomers": ratio((this_week & ~earlier).sum(), this_week.sum()),
            "active_days": ratio(days.sum(), seen.sum()),
        }

        joined = self._posts[2] <= day
        poster, conversation = self._posts[0][joined], self._posts[1][joined]
        contacts, active_contacts = (
            np.bincount(poster, np.bincount(conversation, counted)[conversation] - counted, size).astype(float)
            for counted in (np.ones(len(poster)), this_week[poster].astype(float))
        )
        talkers = np.flatnonzero(contacts)
        talkers = talkers[np.argsort(self._learners[talkers])]
        first = int(day - ago.max()) * DAY if len(ago) else NEVER
        return Cohort(
            first if self._start == -NEVER else self._start,
            {name: float(figure) for name, figure in figures.items()},
            ratio(visits, visits[-1]),
            np.sort(days[seen]).astype(float),
            np.sort(np.bincount(member, self._items[past], size)[seen]),
            self._learners[talkers],
            contacts[talkers],
            active_contacts[talkers],
        )


class Cohorts:
    """Of a ledger that holds all learners of the courses that are asked for."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._attendance: dict[str, _Attendance] = {}
        self._cohorts: LRUCache[tuple[str, int], Cohort] = LRUCache(
            max(_KEPT_LEARNERS, 2 * len(ledger.enrolments.course)), lambda cohort: len(cohort.items) + 100
        )
        self._lock = threading.Lock()

    def on(self, course_id: str, day: int) -> Cohort:
        with self._lock:
            if (course_id, day) not in self._cohorts:
                if course_id not in self._attendance:
                    self._attendance[course_id] = _Attendance(self._ledger, self._ledger.course_numbers[course_id])
                self._cohorts[course_id, day] = self._attendance[course_id].on(day)
            return self._cohorts[course_id, day]

"""Runs the school day by day, all learners at once."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from waypost_school.curriculum import COURSE_DAYS, QUESTIONS_PER_LESSON, SCHOOL_DAYS, Curriculum, Floats, Ints
from waypost_school.knowledge import Knowledge, logistic
from waypost_school.playback import DAY_SECONDS, play
from waypost_school.population import Population

_WEEK = (1.15, 1.1, 1.05, 1.0, 0.75, 0.8, 1.15)  # How much is studied on each day, from Monday.
_LAST_HOUR = 22.5  # No lesson starts later, so a day's events end within it.
_LAPSES = 6  # Sessions over which a learner who has lost heart would fade to nothing.


@dataclass(frozen=True)
class Record:
    """What happened, in time order. `clock` is in seconds since the school opened."""

    stretches: pl.DataFrame
    answers: pl.DataFrame
    comments: pl.DataFrame
    finished: NDArray[np.bool_]  # By enrolment.
    last_day: Ints  # By enrolment; -1 for one who never came.


class Study:
    """The state of every enrolment. Methods take an array of enrolments, each of a different learner."""

    def __init__(self, rng: np.random.Generator, curriculum: Curriculum, people: Population) -> None:
        self._rng, self._people = rng, people
        self._knowledge = Knowledge(curriculum, people)
        self._first, self._length, opens = (
            curriculum.courses[name].to_numpy()[people.course] for name in ("first", "length", "opens")
        )
        self._closes = opens + COURSE_DAYS
        self._basis, self._duration, self._appeal, self._hardness = (
            curriculum.lessons[name].to_numpy() for name in ("basis", "duration", "appeal", "hardness")
        )
        count = len(people.learner)
        self._reached = np.zeros(count, np.int64)  # How many lessons lie behind.
        self._stuck_on = np.full(count, -1)  # A lesson whose question was just failed.
        self._frustration = np.zeros(count)  # A running share of wrong answers.
        self._heart = np.ones(count)  # 1 until the learner starts to drift away, 0 once gone.
        self._last_day = np.full(count, -1)
        self._clock = np.zeros(count)
        self._day = 0
        self._log: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)

    def run(self) -> Record:
        days: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        for day in range(SCHOOL_DAYS):
            self._day = day
            present = self._attend()
            if len(present):
                self._session(present)
            for name, frames in self._log.items():
                days[name].append(pl.concat(frames, rechunk=True).sort("clock", maintain_order=True))
            self._log.clear()
        stretches, answers, comments = (pl.concat(days[name]) for name in ("stretches", "answers", "comments"))
        return Record(stretches, answers, comments, self._reached >= self._length, self._last_day)

    def _some(self, enrolments: Ints, chance: Floats | float) -> NDArray[np.bool_]:
        return np.asarray(self._rng.random(len(enrolments)) < chance)

    def _note(self, name: str, enrolments: Ints, **columns: NDArray[np.generic]) -> None:
        learner = self._people.learner[enrolments].astype(np.int32)
        self._log[name].append(pl.DataFrame({"learner": learner, "clock": self._clock[enrolments]} | columns))

    def _attend(self) -> Ints:
        """Who studies today. Nobody studies two courses on one day, and a newcomer starts at once."""
        people, day = self._people, self._day
        able = np.flatnonzero((people.joins <= day) & (day < self._closes) & (self._reached < self._length))
        chance = people.diligence[people.learner[able]] * _WEEK[day % 7] * self._heart[able]
        willing = self._rng.permutation(able[self._some(able, chance) | (self._last_day[able] < 0)])
        return np.asarray(willing[np.unique(people.learner[willing], return_index=True)[1]])

    def _session(self, present: Ints) -> None:
        people, rng = self._people, self._rng
        hour = (people.hour[people.learner[present]] + rng.normal(0, 1.2, len(present))).clip(5, _LAST_HOUR - 1)
        self._clock[present] = self._day * DAY_SECONDS + hour * 3600 + rng.uniform(0, 1800, len(present))
        self._last_day[present] = self._day

        reviewing = present[
            (self._reached[present] > 0) & self._some(present, people.quizzing[people.learner[present]])
        ]
        earlier = self._first[reviewing] + rng.integers(self._reached[reviewing])
        self._answer(reviewing, earlier, rng.integers(QUESTIONS_PER_LESSON, size=len(reviewing)))

        staying = present
        while len(staying):
            self._lesson(staying)
            in_time = self._clock[staying] < self._day * DAY_SECONDS + _LAST_HOUR * 3600
            keen = self._some(staying, 0.25 + 0.4 * self._heart[staying])
            staying = staying[keen & in_time & (self._reached[staying] < self._length[staying])]

        resolve = people.grit[people.learner[present]] + people.interest[present] - 3 * self._frustration[present]
        drifting = (self._heart[present] < 1) | self._some(present, logistic(-1.7 - resolve))
        lapse = drifting * rng.integers(1, _LAPSES + 1, len(present)) * 1.5 / _LAPSES
        self._heart[present] = (self._heart[present] - lapse).clip(0)

    def _lesson(self, present: Ints) -> None:
        """Mostly the next lesson; or a skip ahead, an earlier one again, or what a failed lesson builds on."""
        people, rng = self._people, self._rng
        first, reached, stuck_on = self._first[present], self._reached[present], self._stuck_on[present]
        ability = people.ability[people.learner[present]]
        skips = self._some(present, 0.25 * logistic(ability - 1.5 * self._appeal[first + reached] - 0.7))
        ahead = (reached + skips * rng.geometric(0.6, len(present))).clip(max=self._length[present] - 1)
        looks_back = self._some(present, 0.05) & (reached > 0)
        repairs = self._some(present, 0.4) & (stuck_on >= 0)
        remedy = np.where(self._some(present, 0.6) & (self._basis[stuck_on] >= 0), self._basis[stuck_on], stuck_on)
        lesson = np.select([repairs, looks_back], [remedy, first + rng.integers(reached.clip(1))], first + ahead)
        self._reached[present] = np.where(repairs | looks_back, reached, ahead + 1)
        self._stuck_on[present] = -1

        share = self._watch(present, lesson)
        at_home = (first <= lesson) & (lesson < first + self._length[present])
        present, lesson, share = present[at_home], lesson[at_home], share[at_home]
        self._knowledge.practise(present, lesson, self._day, 0.6 * share)
        self._quiz(present, lesson)
        talk = people.talkativeness[people.learner[present]] * np.exp(0.6 * self._hardness[lesson])
        talking = self._some(present, talk * self._heart[present])
        self._clock[present[talking]] += rng.uniform(30, 120, talking.sum())
        self._note("comments", present[talking], lesson=lesson[talking], stuck=self._stuck_on[present[talking]] >= 0)
        self._clock[present] += 1

    def _watch(self, present: Ints, lesson: Ints) -> Floats:
        duration = self._duration[lesson]
        pull = self._appeal[lesson] + self._people.interest[present] + 1.5 * self._heart[present] - duration / 300
        start = self._clock[present] + self._rng.uniform(6, 40, len(present))
        speed = self._people.speed[self._people.learner[present]]
        stretches, self._clock[present], share = play(self._rng, start, duration, speed, logistic(1.2 + pull))
        viewer = stretches["viewer"].astype(np.int64)
        self._note(
            "stretches",
            present[viewer],
            lesson=lesson[viewer].astype(np.int32),
            duration=duration[viewer].astype(np.int16),
            beats=stretches["beats"].astype(np.int32),
            **{name: stretches[name] for name in ("clock", "position", "rate")},
        )
        return share

    def _quiz(self, present: Ints, lesson: Ints) -> None:
        """The lesson's questions in turn, often with a second try after a wrong answer."""
        trying = self._some(present, self._people.quizzing[self._people.learner[present]] * self._heart[present])
        present, lesson = present[trying], lesson[trying]
        for number in range(QUESTIONS_PER_LESSON):
            again = ~self._answer(present, lesson, number) & self._some(present, 0.6)
            self._answer(present[again], lesson[again], number)

    def _answer(self, present: Ints, lesson: Ints, number: Ints | int) -> NDArray[np.bool_]:
        question = lesson * QUESTIONS_PER_LESSON + number
        right = self._some(present, self._knowledge.chance(present, lesson, question, self._day))
        self._clock[present] += self._rng.uniform(10, 70, len(present))
        self._note("answers", present, question=question.astype(np.int32), correct=right.astype(np.int8))
        self._knowledge.practise(present, lesson, self._day, np.where(right, 0.25, 0.15))
        self._frustration[present] += 0.2 * (~right - self._frustration[present])
        self._stuck_on[present[~right]] = lesson[~right]
        return right

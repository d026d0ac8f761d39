"""What is known of enrolments at their cut-offs. A feature is named topic.figure; reasons go by topic.

Days are whole periods of 24 hours back from the cut-off, so every time of day gives comparable figures.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_dropout_scorer.cohorts import MONTH, Cohorts
from waypost_dropout_scorer.ledger import (
    ANSWER,
    DAY,
    NEVER,
    SHARED_KINDS,
    VIEW,
    Flags,
    Floats,
    Ints,
    Ledger,
    ratio,
    run_starts,
)

Columns = dict[str, Floats]

WINDOWS = ("1d", "3d", "7d", "14d", "21d", "30d", "all")
_WINDOW_OF_DAY = np.searchsorted([1, 3, 7, 14, 21, 30], np.arange(MONTH + 1), side="right")
_KIND_WINDOWS = [WINDOWS.index(window) for window in ("3d", "7d", "14d", "all")]
_WEEK = WINDOWS.index("7d")
# A viewing may go on past the cut-off, so its length and coverage count only once it has been over for this long.
SETTLED_AFTER = 15 * 60_000
_EVENTS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Moments:
    """Enrolments, each with a cut-off. Those of one course and day should stand together, which is quicker."""

    rows: Ints
    as_of: Ints

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.as_of for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Ints | Flags | slice) -> Self:
        return type(self)(self.rows[chosen], self.as_of[chosen])


@dataclass(frozen=True)
class Features:
    names: list[str]
    values: Floats  # [moments, names]; NaN where a figure has no meaning.

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]

    def of(self, names: Sequence[str]) -> Floats:
        places = {name: place for place, name in enumerate(self.names)}
        return self.values.take([places[name] for name in names], axis=1)

    def rows(self, chosen: Ints | Flags | slice) -> Self:
        return type(self)(self.names, self.values[chosen])

    def beside(self, other: Self) -> Self:
        return type(self)(self.names + other.names, np.hstack([self.values, other.values]))


@dataclass(frozen=True)
class _Past:
    """Events up to each moment's cut-off, moment by moment and oldest first."""

    size: int
    owner: Ints  # The moment.
    at: Ints  # The event.
    ago: Ints  # In days.

    def __getitem__(self, chosen: Flags) -> Self:
        return type(self)(self.size, self.owner[chosen], self.at[chosen], self.ago[chosen])

    @property
    def window(self) -> Ints:
        return _WINDOW_OF_DAY.take(self.ago, mode="clip")

    def total(self, weights: Floats | Flags | Ints | None = None) -> Floats:
        return np.bincount(self.owner, weights, self.size).astype(float)

    def by_window(self, weights: Floats | Ints | None = None) -> Floats:
        """[windows, moments]"""
        totals = np.bincount(self.window * self.size + self.owner, weights, len(WINDOWS) * self.size)
        return totals.reshape(len(WINDOWS), self.size).cumsum(0, dtype=float)

    def pick(self, values: Floats | Ints, place: int) -> Floats:
        """Each moment's value at a place among its events; negative places count from the newest."""
        counts = np.bincount(self.owner, minlength=self.size)
        there = counts > (place if place >= 0 else -place - 1)
        picked = np.full(self.size, np.nan)
        picked[there] = values[(counts.cumsum() + place - (counts if place >= 0 else 0))[there]]
        return picked

    def greatest(self, values: Floats | Ints) -> Floats:
        greatest = np.full(self.size, -1.0)
        np.maximum.at(greatest, self.owner, values.astype(float))
        return np.where(greatest < 0, np.nan, greatest)


def features(ledger: Ledger, cohorts: Cohorts, moments: Moments, activities: Sequence[str]) -> Features:
    """`activities` are the platform's kinds of activity that get features of their own."""
    blocks = [_block(ledger, cohorts, part, activities) for part in _parts(ledger, moments)]
    return Features(blocks[0].names, np.concatenate([block.values for block in blocks]))


def _parts(ledger: Ledger, moments: Moments) -> Iterator[Moments]:
    """Few enough events at a time to stay in the processor's cache."""
    sizes = ledger.enrolments.events_to[moments.rows] - ledger.enrolments.events_from[moments.rows] + 10
    starts = np.flatnonzero(run_starts(sizes.cumsum() // _EVENTS_AT_ONCE)).tolist()
    for start, end in zip(starts, [*starts[1:], len(moments)], strict=True):
        yield moments[start:end]


def _block(ledger: Ledger, cohorts: Cohorts, moments: Moments, activities: Sequence[str]) -> Features:
    past = _until_cut_off(ledger, moments)
    in_course = ledger.events.enrolment[past.at] == moments.rows[past.owner]
    own = past[in_course]
    columns = _habits(ledger, own) | _kinds(ledger, own, activities) | _study(ledger, own, moments)
    columns |= _elsewhere(ledger, past[~in_course])
    columns |= _surroundings(ledger, cohorts, moments, columns)
    return Features(list(columns), np.ascontiguousarray(np.array(list(columns.values()), dtype=np.float32).T))


def _until_cut_off(ledger: Ledger, moments: Moments) -> _Past:
    """The only way in which a learner's events reach a feature."""
    starts = ledger.enrolments.events_from[moments.rows]
    lengths = ledger.enrolments.events_to[moments.rows] - starts
    owner = np.arange(len(moments)).repeat(lengths)
    at = np.arange(len(owner)) + (starts + lengths - lengths.cumsum())[owner]
    age = moments.as_of[owner] - ledger.events.time[at]
    return _Past(len(moments), owner, at, age // DAY)[age >= 0]


def _habits(ledger: Ledger, own: _Past) -> Columns:
    count = ledger.events.count[own.at]
    opens_day = run_starts(own.owner, own.ago)
    days, daily = own[opens_day], np.bincount(opens_day.cumsum() - 1, count)
    returns = ~run_starts(days.owner)
    gaps, gap = days[returns], (np.roll(days.ago, 1) - days.ago)[returns]
    active, amounts = days.by_window(), days.by_window(daily)
    silence, mean_gap = days.pick(days.ago, -1), ratio(gaps.total(gap), active[-1] - 1)
    tenure = days.pick(days.ago, 0)
    return {
        "recency.days": silence,
        "recency.over_usual_gap": silence / mean_gap,
        "regularity.visit_before_last": days.pick(days.ago, -2),
        "regularity.third_last_visit": days.pick(days.ago, -3),
        "regularity.tenure": tenure,
        "regularity.span": tenure - silence,
        "regularity.density": active[-1] / (tenure + 1),
        "regularity.weeks": days.total(run_starts(days.owner, days.ago // 7)),
        "regularity.fading_days": days.total(np.exp(-days.ago / 10)),
        **{f"regularity.days_{window}": row for window, row in zip(WINDOWS, active, strict=True)},
        "gaps.mean": mean_gap,
        "gaps.longest": gaps.greatest(gap),
        "gaps.spread": np.sqrt(np.maximum(ratio(gaps.total(gap * gap), active[-1] - 1) - mean_gap**2, 0)),
        **{f"amount.events_{window}": row for window, row in zip(WINDOWS, amounts, strict=True)},
        "amount.last_visit": days.pick(daily, -1),
        "amount.busiest_day": days.greatest(daily),
        "amount.per_day": ratio(amounts[-1], active[-1]),
        "amount.recent_share": ratio(amounts[_WEEK], amounts[-1]),
        "amount.fading": days.total(np.log1p(daily) * np.exp(-days.ago / 10)),
    }


def _kinds(ledger: Ledger, own: _Past, activities: Sequence[str]) -> Columns:
    topics = ["views", "answers", "posts", *(f"activity{number}" for number in range(len(activities))), "other"]
    numbers = {name: number for number, name in enumerate(activities, SHARED_KINDS)}
    topic_of_kind = np.array(
        [*range(SHARED_KINDS), *(numbers.get(name, len(topics) - 1) for name in ledger.activities)]
    )
    owner = topic_of_kind[ledger.events.kind[own.at]] * own.size + own.owner
    split = _Past(len(topics) * own.size, owner, own.at, own.ago)
    amounts = split.by_window(ledger.events.count[own.at]).reshape(len(WINDOWS), len(topics), own.size)
    silence = np.full(split.size, np.inf)
    np.minimum.at(silence, owner, own.ago.astype(float))
    figures = {WINDOWS[window]: amounts[window] for window in _KIND_WINDOWS} | {
        "days_since": np.where(np.isinf(silence), np.nan, silence).reshape(len(topics), own.size),
        "share": ratio(amounts[-1], amounts[-1].sum(0)),
    }
    return {f"{topic}.{name}": rows[number] for number, topic in enumerate(topics) for name, rows in figures.items()}


def _study(ledger: Ledger, own: _Past, moments: Moments) -> Columns:
    events, kind = ledger.events, ledger.events.kind[own.at]
    views, answers = own[kind == VIEW], own[kind == ANSWER]
    settled = views[events.end[views.at] + SETTLED_AFTER <= moments.as_of[views.owner]]
    minutes = settled.by_window(np.nan_to_num(events.seconds[settled.at]) / 60)
    measured = settled[~np.isnan(events.share[settled.at])]
    coverage = ratio(measured.by_window(events.share[measured.at]), measured.by_window())
    grade, tries = events.share[answers.at], answers.by_window()
    correct = ratio(answers.by_window(grade), tries)
    questions = answers.total(events.novel[answers.at])
    return {
        "watching.minutes_7d": minutes[_WEEK],
        "watching.minutes_all": minutes[-1],
        "coverage.7d": coverage[_WEEK],
        "coverage.all": coverage[-1],
        "correctness.7d": correct[_WEEK],
        "correctness.all": correct[-1],
        "correctness.last": answers.pick(grade, -1),
        "correctness.first_tries": ratio(answers.total(grade * events.novel[answers.at]), questions),
        "correctness.tries": ratio(tries[-1], questions),
        "progress.videos": views.total(events.novel[views.at]),
        "progress.questions": questions,
        "progress.new_7d": own.total(events.novel[own.at] & (own.ago < 7)),
    }


def _elsewhere(ledger: Ledger, others: _Past) -> Columns:
    days = others[run_starts(others.owner, others.ago)]
    active = days.by_window()
    enrolment = ledger.events.enrolment[others.at]
    moves = run_starts(others.owner, enrolment) & (enrolment >= 0)
    pairs = np.unique(others.owner[moves] << 32 | enrolment[moves])
    return {
        "elsewhere.courses": np.bincount(pairs >> 32, minlength=others.size).astype(float),
        "elsewhere.days_since": days.pick(days.ago, -1),
        **{f"elsewhere.days_{window}": active[WINDOWS.index(window)] for window in ("7d", "30d", "all")},
    }


def _surroundings(ledger: Ledger, cohorts: Cohorts, moments: Moments, own: Columns) -> Columns:
    course, day = ledger.enrolments.course[moments.rows], moments.as_of // DAY
    starts = np.flatnonzero(run_starts(course, day)).tolist()
    parts = [
        _in_cohort(ledger, cohorts, moments[start:end], own, slice(start, end))
        for start, end in zip(starts, [*starts[1:], len(moments)], strict=True)
    ]
    return parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_cohort(ledger: Ledger, cohorts: Cohorts, moments: Moments, own: Columns, place: slice) -> Columns:
    """For moments of one course and day."""
    as_of, enrolments = moments.as_of, ledger.enrolments
    course = ledger.courses[enrolments.course[moments.rows[0]]]
    cohort = cohorts.on(course.course_id, int(as_of[0] // DAY))
    nothing = np.full(len(moments), np.nan)
    silence, videos = own["recency.days"][place], own["progress.videos"][place]
    items, released = videos + own["progress.questions"][place], np.searchsorted(course.releases, as_of, side="right")
    course_day = nothing if cohort.start == NEVER else (as_of - cohort.start) // DAY * 1.0
    enrolled = enrolments.start[moments.rows]
    waited = np.where((enrolled == -NEVER) | (enrolled > as_of), course_day, (as_of - enrolled) // DAY)
    learner = enrolments.learner[moments.rows]
    talker = np.searchsorted(cohort.talkers, learner)
    talks = np.append(cohort.talkers, 0)[talker] == learner
    contacts = np.append(cohort.contacts, 0)[talker] * talks
    return {
        "recency.days_without_start": np.where(np.isnan(silence), waited, np.nan),
        "recency.missed": cohort.missed[np.fmin(silence, MONTH).astype(int)],
        "regularity.rank": ratio(cohort.active_days.searchsorted(own["regularity.days_all"][place]), len(cohort.items)),
        "progress.share": np.minimum(ratio(videos, released), 1),
        "progress.videos_left": np.where(released > 0, np.maximum(released - videos, 0), np.nan),
        "progress.rank": ratio(cohort.items.searchsorted(items), len(cohort.items)),
        "progress.of_furthest": ratio(items, cohort.items[-1:].sum()),
        "contacts.count": contacts,
        "contacts.active_share": ratio(np.append(cohort.active_contacts, 0)[talker], contacts),
        "calendar.course_day": course_day,
        "calendar.days_left": nothing if course.end == NEVER else (course.end - as_of) // DAY * 1.0,
        "joining.day": nothing if course.start == -NEVER else (course_day - own["regularity.tenure"][place]).clip(0),
        **{f"cohort.{name}": np.full(len(moments), figure) for name, figure in cohort.figures.items()},
    }

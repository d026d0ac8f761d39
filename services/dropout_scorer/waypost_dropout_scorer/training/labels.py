"""Who dropped out after which cut-off: as the platform says, or as the events show."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from waypost_dropout_scorer.features import Moments
from waypost_dropout_scorer.ledger import DAY, NEVER, Flags, Floats, Ints, Ledger
from waypost_dropout_scorer.training.silences import silent_days

_OLDEST_DAYS = 3653
_CUT_OFFS, _FEWEST_A_COURSE, _MOST_A_COURSE = 3000, 12, 120
# Most of a self-paced course's learners are long gone and teach little, so fewer are drawn, with more weight each.
_GONE_DAYS = 14
_MOST_RECENT, _MOST_LAPSED = 40_000, 20_000


@dataclass(frozen=True)
class Labels:
    moments: Moments
    dropped: Flags
    weight: Floats
    learner: Ints

    def __len__(self) -> int:
        return len(self.dropped)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.moments[chosen], self.dropped[chosen], self.weight[chosen], self.learner[chosen])


def supplied(ledger: Ledger, outcomes: pl.DataFrame, until: int) -> Labels:
    """An outcome without a time is as of its course's newest event, among those from before it was stored."""
    found = {}
    for learner_id, course_id, time, dropped, received in outcomes.iter_rows():
        if (row := ledger.rows.get((learner_id, course_id))) is not None:
            course = ledger.course_numbers[course_id]
            as_of = ledger.newest(course, received) if time is None else time
            if as_of > -NEVER and ledger.enrolments.begins[row] <= as_of <= until:
                found[course, as_of, row] = dropped
    table = np.array(sorted((*key, dropped) for key, dropped in found.items()), dtype=np.int64).reshape(-1, 4)
    rows = table[:, 2]
    return Labels(Moments(rows, table[:, 1]), table[:, 3] > 0, np.ones(len(rows)), ledger.enrolments.learner[rows])


def derived(ledger: Ledger, days: int, until: int) -> Labels:
    """Dropped means no event in the course for `days` after the cut-off, by someone who did not pass it."""
    random = np.random.default_rng(0)
    nobody = np.zeros(0, np.int64)
    parts, dropped, lapsed = [Moments(nobody, nobody)], [nobody > 0], [nobody > 0]
    for course, cut_offs in _cut_offs(ledger, days, until, random):
        members, at = ledger.enrolments_by_course[course], ledger.events_by_course[course]
        at = at[np.argsort(ledger.events.time[at])]
        times, member = ledger.events.time[at], np.searchsorted(members, ledger.events.enrolment[at])
        for cut_off in cut_offs.tolist():
            early, now, late = times.searchsorted([cut_off - _GONE_DAYS * DAY, cut_off, cut_off + days * DAY], "right")
            current = ledger.current(course, members, cut_off, cut_off)
            before, after = (np.bincount(member[span], minlength=len(members)) for span in np.s_[early:now, now:late])
            parts.append(Moments(members[current], np.full(current.sum(), cut_off)))
            dropped.append(((after == 0) & ~ledger.enrolments.passed[members])[current])
            lapsed.append(before[current] == 0)
    gone = np.concatenate(lapsed)
    weight = np.zeros(len(gone))
    for stratum, most in ((np.flatnonzero(~gone), _MOST_RECENT), (np.flatnonzero(gone), _MOST_LAPSED)):
        weight[random.choice(stratum, min(most, len(stratum)), replace=False)] = max(len(stratum) / most, 1)
    drawn = np.flatnonzero(weight)
    moments = Moments.joined(parts)[drawn]
    return Labels(moments, np.concatenate(dropped)[drawn], weight[drawn], ledger.enrolments.learner[moments.rows])


def _cut_offs(ledger: Ledger, days: int, until: int, random: np.random.Generator) -> Iterator[tuple[int, Ints]]:
    """Ends of days whose windows lie within the course's data, and clear of the site's silences."""
    ends = {course: end for course in range(len(ledger.courses)) if (end := ledger.newest(course, until)) > -NEVER}
    if not ends:
        return
    last = max(ends.values()) // DAY
    first = max(min(int(ledger.timelines[course][0]) for course in ends) // DAY, last - _OLDEST_DAYS)
    silences = np.append(0, silent_days(ledger, first, last).cumsum())
    day = np.arange(first, last - days + 1)
    clear = silences[day - first + days + 1] == silences[day - first + 1]
    cut_offs = (day[clear] + 1) * DAY - 1
    most = int(np.clip(_CUT_OFFS // len(ends), _FEWEST_A_COURSE, _MOST_A_COURSE))
    for course, end in ends.items():
        start = max(ledger.timelines[course][0], ledger.courses[course].start)
        usable = cut_offs[(cut_offs >= start) & (cut_offs + days * DAY <= end)]
        yield course, np.sort(random.choice(usable, min(most, len(usable)), replace=False))

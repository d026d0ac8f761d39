"""Likelihood-ratio tests of how far back the choice of a course's next video depends (Zhong et al., section 3.3.2).

Both tests ask whether `after` is independent of `before` within groups of steps. For first order, a group is a course
and `before` is the last video. For second order, a group is a course and a last video, and `before` precedes that.
Only the cells that occur are ever held, so no table of videos by videos exists.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from waypost_pal.histories import Flags, Floats, Ints

LEVEL = 0.05
SHUFFLES = 199
FEWEST_STEPS = 20
_LEAST_EXPECTED = 5  # in every cell, for G to follow the chi-square distribution
_FITTING_ROUNDS = 50


@dataclass(frozen=True)
class Test:
    """Arrays by course. A small p rejects the shorter memory."""

    steps: Ints
    g: Floats
    degrees: Ints
    p: Floats
    shuffled: Flags  # whether p comes from permutations, not from the chi-square distribution


def markov_tests(courses: Ints, learners: Ints, videos: Ints, course_count: int, seed: int = 0) -> tuple[Test, Test]:
    """Independence against first order, and first against second, from views sorted by course, learner and time."""
    random = np.random.default_rng(seed)
    goes_on = (courses[1:] == courses[:-1]) & (learners[1:] == learners[:-1])
    pairs, triples = np.flatnonzero(goes_on), np.flatnonzero(goes_on[1:] & goes_on[:-1])
    first = _Tables(courses[pairs], np.zeros_like(pairs), videos[pairs], videos[pairs + 1], course_count)
    second = _Tables(courses[triples], videos[triples + 1], videos[triples], videos[triples + 2], course_count)
    return first.test(random), second.test(random)


def dependence(first: Test, second: Test) -> list[str]:
    """The longest memory that each course shows."""
    untested = (first.steps < FEWEST_STEPS) | (first.degrees == 0)
    cases = [untested, second.p <= LEVEL, first.p <= LEVEL]
    return list(map(str, np.select(cases, ["untested", "second order", "first order"], "none")))


class _Tables:
    """A contingency table for each group. A state is a video within a group; a step is a row state and a column state.

    Merging repeats empties the first-order diagonal, and a log of first views empties the second-order one. That alone
    would reject independence, so a diagonal that is empty throughout a course counts as impossible.
    """

    def __init__(self, courses: Ints, given: Ints, before: Ints, after: Ints, course_count: int) -> None:
        self._course_count = course_count
        self._steps = np.bincount(courses, minlength=course_count)
        group_keys, groups = np.unique(courses << 32 | given, return_inverse=True)
        state_keys, states = np.unique(np.tile(groups, 2) << 32 | np.concatenate([before, after]), return_inverse=True)
        self._groups = state_keys >> 32
        self._courses = group_keys[self._groups] >> 32
        self._no_diagonal = (np.bincount(courses[before == after], minlength=course_count) == 0)[self._courses]

        rows, columns = np.split(states, 2)
        is_row, is_column = self._totals(rows) > 0, self._totals(columns) > 0
        height, width, impossible = (
            np.bincount(self._groups[marks], minlength=len(group_keys))
            for marks in (is_row, is_column, is_row & is_column & self._no_diagonal)
        )
        degrees = np.maximum((height - 1) * (width - 1) - impossible, 0)
        self._degrees = np.bincount(group_keys >> 32, degrees, course_count).astype(np.int64)
        telling = np.flatnonzero(degrees[groups] > 0)  # The other tables follow from their totals.
        telling = telling[groups[telling].argsort(kind="stable")]
        self._rows, self._columns = rows[telling], columns[telling]

    def test(self, random: np.random.Generator) -> Test:
        independent, sparse = self._fit_independence()
        observed = self._likelihood(self._rows, self._columns)
        g = np.maximum(2 * (observed - independent), 0)
        p = np.where(self._degrees > 0, special.chdtrc(np.maximum(self._degrees, 1), g), 1)
        return Test(self._steps, g, self._degrees, np.where(sparse, self._shuffled_p(sparse, random), p), sparse)

    def _totals(self, states: Ints) -> Ints:
        return np.bincount(states, minlength=len(self._groups))

    def _by_course(self, states: Ints | Flags | slice, values: Floats | Ints | None = None) -> Floats:
        return np.bincount(self._courses[states], values, self._course_count).astype(np.float64)

    def _likelihood(self, rows: Ints, columns: Ints) -> Floats:
        """The sum of f ln f over each course's cells."""
        cells, counts = np.unique(rows << 32 | columns, return_counts=True)
        return self._by_course(cells >> 32, counts * np.log(counts))

    def _fit_independence(self) -> tuple[Floats, Flags]:
        """The sum of f ln(expected), and whether a course is too sparse for the chi-square distribution.

        A cell expects its row's factor times its column's. Proportional fitting finds them; where the diagonal is
        possible its first round is exact, and G is 2 * sum(f_ij * ln(P_ij / P_.j)).
        """
        row_totals, column_totals = self._totals(self._rows), self._totals(self._columns)

        def across(factors: Floats) -> Floats:
            sums: Floats = np.bincount(self._groups, factors)[self._groups] - factors * self._no_diagonal
            return np.maximum(sums, 1e-200)

        of_columns = column_totals.astype(np.float64)
        for _ in range(_FITTING_ROUNDS):
            of_rows = row_totals / across(of_columns)
            of_columns = column_totals / across(of_rows)
        likelihood = special.xlogy(row_totals, of_rows) + special.xlogy(column_totals, of_columns)

        least = np.full(len(self._groups), np.inf)
        np.minimum.at(least, self._groups[column_totals > 0], of_columns[column_totals > 0])
        rows = np.flatnonzero(row_totals)
        unsettled = np.abs(of_rows * across(of_columns) - row_totals)[rows] > 0.01
        doubtful = unsettled | (of_rows[rows] * least[self._groups[rows]] < _LEAST_EXPECTED)
        return self._by_course(slice(None), likelihood), self._by_course(rows[doubtful]) > 0

    def _shuffled_p(self, wanted: Flags, random: np.random.Generator) -> Floats:
        """Each shuffle pairs a group's steps at random and swaps their columns, unless a cell forbids it.

        The totals stay, so f ln f orders the tables as G does. Shuffles build on one another; with the real table at a
        random place in their chain, p is valid all the same (Besag and Clifford 1989).
        """
        chosen = wanted[self._courses[self._rows]]
        rows, real = self._rows[chosen], self._columns[chosen]
        groups, no_diagonal = self._groups[rows], self._no_diagonal[rows]
        even = (np.arange(len(rows)) - groups.searchsorted(groups)) % 2 == 0
        pairs = np.flatnonzero(even[:-1] & (groups[1:] == groups[:-1]))
        observed, as_extreme = self._likelihood(rows, real), np.ones(self._course_count)
        forwards = int(random.integers(SHUFFLES + 1))
        for length in (forwards, SHUFFLES - forwards):
            columns = real.copy()
            for _ in range(length):
                order = (groups + random.random(len(rows))).argsort()
                one, other = order[pairs], order[pairs + 1]
                allowed = ~(no_diagonal[pairs] & ((rows[one] == columns[other]) | (rows[other] == columns[one])))
                one, other = one[allowed], other[allowed]
                columns[one], columns[other] = columns[other], columns[one]
                as_extreme += self._likelihood(rows, columns) >= observed - 1e-6
        return as_extreme / (SHUFFLES + 1)

"""Many learners' answers as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

DAY = 86_400
_ROWS_A_LEARNER = 30


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def logit(chances: Floats) -> Floats:
    chances = np.minimum(np.maximum(chances, 1e-6), 1 - 1e-6)
    return np.log(chances / (1 - chances))


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins."""
    begins = np.ones(len(keys), bool)
    begins[1:] = keys[1:] != keys[:-1]
    return begins.nonzero()[0]


def spread(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every index inside the given ranges, after the number of the range that holds it."""
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - lengths.cumsum())[owners]


@dataclass(frozen=True)
class Answers:
    """Each learner's rows stand together, oldest first. Rows that only ask for a chance follow the answered ones."""

    learners: Ints  # ascending
    questions: Ints  # as a Bank numbers them
    correct: Floats  # from 0 to 1; NaN in a row that only asks
    times: Floats  # Unix seconds; NaN where unknown
    profiles: Floats | None = None  # [rows, any]: PAL's vector of the learner just before each row

    def __len__(self) -> int:
        return len(self.learners)

    def __getitem__(self, rows: Ints | Flags | slice) -> Self:
        profiles = None if self.profiles is None else self.profiles[rows]
        return type(self)(self.learners[rows], self.questions[rows], self.correct[rows], self.times[rows], profiles)

    @property
    def seen(self) -> Flags:
        return ~np.isnan(self.correct)

    @property
    def scores(self) -> Floats:
        """`correct`, with 0 in rows that only ask."""
        return np.fmax(self.correct, 0)

    def spans(self) -> tuple[Ints, Ints]:
        """Each learner's first row and number of rows."""
        starts = run_starts(self.learners)
        return starts, np.diff(starts, append=len(self))

    def owners(self) -> Ints:
        """Each row's learner, counted from 0 without gaps."""
        _, lengths = self.spans()
        return np.arange(len(lengths)).repeat(lengths)

    def places(self) -> Ints:
        """How many of its learner's rows precede each row."""
        starts, lengths = self.spans()
        return np.arange(len(self)) - starts.repeat(lengths)

    def dealt(self, hands: int, random: np.random.Generator) -> Ints:
        """For each row, which of so many equal, random groups its learner falls in."""
        _, lengths = self.spans()
        return (random.permutation(len(lengths)) % hands).repeat(lengths)

    def parts(self, rows: int) -> Iterator[slice]:
        """Ranges of whole learners, of about so many rows each. A learner's state takes room too."""
        starts, _ = self.spans()
        load = starts + _ROWS_A_LEARNER * np.arange(len(starts))
        for start, end in pairwise([*starts[run_starts(load // rows)], len(self)]):
            yield slice(start, end)

"""What the models read, and what they find."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_UNSPOKEN = re.compile(
    r"""\[[^\W\d][^\[\]\n]{0,40}\]                       # [music]
      | (?:https?://|www\.)[!-~]+
      | (?<![\w.+-])[\w.+-]{1,64}@[a-z\d-]+\.[a-z.]+     # an e-mail address
    """,
    re.VERBOSE,
)
_UNSPOKEN_IN_CUES = re.compile(
    r"""^[-\ ]*(?:[(（【♪][^()（）\n]*[)）】♪])\ *$      # (air whooshing)
      | ^[->\ ]*[A-Z][A-Z\d.\ ]{2,30}:                   # PROFESSOR:
    """,
    re.VERBOSE | re.MULTILINE,
)
# As the Penn Treebank, and so many BIO files, write them.
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Concept:
    name: str
    confidence: float
    variants: list[str]
    mentions: list[Span]
    vector: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Document:
    text: str
    hints: tuple[str, ...] = ()  # course, chapter and title
    cue_offsets: Sequence[int] = ()
    cue_times: Sequence[float] = ()

    @classmethod
    def of(cls, text: str, hints: Sequence[str] = (), cues: Sequence[str] = (), times: Sequence[float] = ()) -> Self:
        """Joins a text and its cues. Sounds, speakers and addresses become dots, so that every offset holds."""
        opening = f"{text}\n\n" if text and cues else text
        offsets = list(accumulate((len(cue) + 1 for cue in cues), initial=len(opening)))[:-1]
        spoken = " ".join(_UNSPOKEN_IN_CUES.sub(_blanked, cue) for cue in cues)
        joined = _UNSPOKEN.sub(_blanked, opening + spoken)
        for name, bracket in _BRACKETS.items():
            joined = joined.replace(name, bracket.center(len(name)))
        return cls(joined, tuple(hints), offsets, times)

    def size(self) -> int:
        return len(self.text)

    def time_at(self, offset: int) -> float | None:
        cue = bisect_right(self.cue_offsets, offset)
        return self.cue_times[cue - 1] if cue else None


def _blanked(match: re.Match[str]) -> str:
    return ".".ljust(len(match[0]))

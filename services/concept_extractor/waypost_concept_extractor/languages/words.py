"""A text's words, each with a letter for the part that it can play in a term."""

import math
from functools import cache
from typing import NamedTuple

import wordfreq

NOUN = "N"
ENDING = "E"  # ends a phrase, as a plural does
SUFFIX = "s"  # ends one but is nothing alone
MODIFIER = "M"
DOUBTFUL = "d"  # probably a verb, but part of a term if the phrase recurs
VAGUE = "v"  # starts a term only if the rest seldom comes without it, as in "least squares"
OF = "o"
BREAK = "x"

RAREST = 1.5


class Word(NamedTuple):
    start: int
    end: int
    role: str
    zipf: float = 0


def zipf(word: str, language: str) -> float:
    """How common it is in general use: the logarithm of its occurrences in a billion words."""
    frequency = _frequencies(language).get(word)
    return max(RAREST, 9 + math.log10(frequency)) if frequency else RAREST


@cache
def _frequencies(language: str) -> dict[str, float]:
    frequencies: dict[str, float] = wordfreq.get_frequency_dict(language)
    return frequencies

"""When two spellings are one term, and where a text has a term."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache

from waypost_concept_extractor.documents import Span

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
KANA = "\u3041-\u30fa\u30fc"
# Marks that `\w` leaves out although they are part of a word: accents, and the vowels of Arabic and Indic scripts.
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
LETTER = rf"(?:[^\W_{HAN}{KANA}]|[{_MARKS}])"
# In scripts without spaces, every character may start or end a term.
WORD = re.compile(rf"[{HAN}{KANA}]|{LETTER}+(?:\+\+?|[#*](?!\w))?")
_JOINT = re.compile(r"[^\S\n]{0,2}\n?[^\S\n]{0,2}|[-‐‑–/.'’_·]")
_IRREGULAR = {
    "analyses": "analysis",
    "axes": "axis",
    "biases": "bias",
    "children": "child",
    "corpora": "corpus",
    "crises": "crisis",
    "criteria": "criterion",
    "equilibria": "equilibrium",
    "gases": "gas",
    "hypotheses": "hypothesis",
    "indices": "index",
    "leaves": "leaf",
    "lenses": "lens",
    "matrices": "matrix",
    "maxima": "maximum",
    "minima": "minimum",
    "nuclei": "nucleus",
    "parentheses": "parenthesis",
    "phenomena": "phenomenon",
    "spectra": "spectrum",
    "stimuli": "stimulus",
    "vertices": "vertex",
    "women": "woman",
}


def key_of(term: str) -> str:
    """The same for spellings that differ in case, plural, hyphens or spaces."""
    return "".join(map(stem, WORD.findall(term)))


@lru_cache(2**16)
def stem(word: str) -> str:
    """A word's share of a key. It need not be a word: "cache" and "caches" both give "cach"."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    if folded == "a":
        return "a "  # A cyclic graph is no acyclic graph.
    folded = _IRREGULAR.get(folded, folded)
    plural_acronym = len(word) > 2 and word.endswith("s") and word[:-1].isupper()
    if plural_acronym or ((not word.isupper() or len(word) > 4) and re.search(r"..[^siu]s$", folded)):
        folded = folded[:-1]
    return re.sub(r"(?<=ch|sh|ss|us|zz)e$|(?<=..[xo])e$", "", re.sub(r"(?<=..)ie$", "y", folded))


class Dictionary:
    """Terms to find in texts, in any spelling that has their key."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._keys = sorted({key_of(term) for term in terms} - {""})

    def matches(self, text: str) -> Iterator[Span]:
        """From left to right, the longest term at each word. They do not overlap."""
        words = list(WORD.finditer(text))
        first = 0
        while first < len(words):
            if (last := self._longest(text, words, first)) is not None:
                yield Span(words[first].start(), words[last].end())
                first = last
            first += 1

    def _longest(self, text: str, words: list[re.Match[str]], first: int) -> int | None:
        key, longest = "", None
        for last in range(first, len(words)):
            if last > first and not _JOINT.fullmatch(text, words[last - 1].end(), words[last].start()):
                break
            key += stem(words[last][0])
            place = bisect_left(self._keys, key)
            if place == len(self._keys) or not self._keys[place].startswith(key):
                break
            if self._keys[place] == key:
                longest = last
        return longest

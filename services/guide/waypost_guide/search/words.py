"""Texts as terms, and BM25 over them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA
from scipy import sparse

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+[+#]*")
_ENDING = re.compile(r"(?<=...)(?:(?<![siu])s|ing|ed|e|es)$")
_SATURATION, _BY_LENGTH = 1.2, 0.75
_SHORTEST_MENDED, _LONG_WORD = 4, 8


def words_of(text: str) -> list[str]:
    """A script without spaces gives each pair of neighbouring characters."""
    words: list[str] = []
    for found in _WORD.finditer(unicodedata.normalize("NFKC", text).casefold()):
        run = found[1]
        words += [run[at : at + 2] for at in range(max(len(run) - 1, 1))] if run else [found[0]]
    return words


@lru_cache(2**17)
def stem(word: str) -> str:
    return _ENDING.sub("", word.replace("ies", "y") if word.endswith("ies") else word)


def terms_of(text: str) -> list[str]:
    return list(map(stem, words_of(text)))


class WordIndex:
    def __init__(self, documents: Sequence[Counter[str]]) -> None:
        """From each document's weighted count of words."""
        self._columns: dict[str, int] = {}
        self._popularity = Counter(word for document in documents for word in document)
        column_of = {word: self._columns.setdefault(stem(word), len(self._columns)) for word in self._popularity}
        rows = np.arange(len(documents)).repeat([len(document) for document in documents])
        columns = np.fromiter((column_of[word] for document in documents for word in document), np.int32, len(rows))
        counts = np.fromiter((count for document in documents for count in document.values()), np.float32, len(rows))
        weights = sparse.csc_array((counts, (rows, columns)), shape=(len(documents), len(self._columns)))
        lengths, holders = np.bincount(rows, counts, len(documents)), np.diff(weights.indptr)
        damping = _SATURATION * (1 - _BY_LENGTH + _BY_LENGTH * lengths / max(lengths.sum() / max(len(lengths), 1), 1))
        self._rarity = np.log1p((len(documents) - holders + 0.5) / (holders + 0.5))
        weights.data *= (_SATURATION + 1) / (weights.data + damping[weights.indices]) * self._rarity.repeat(holders)
        self._weights = weights
        self._by_length: dict[int, list[str]] = {}
        for word, _ in self._popularity.most_common():
            self._by_length.setdefault(len(word), []).append(word)

    def mended(self, word: str) -> str:
        """An unknown word becomes the nearest known one: one slip away, or two if it is long."""
        if len(word) < _SHORTEST_MENDED or stem(word) in self._columns or not word.isalpha():
            return word
        slips = 1 + (len(word) >= _LONG_WORD)
        lists = (self._by_length.get(length, []) for length in range(len(word) - slips, len(word) + slips + 1))
        near = [
            found
            for each in lists
            if (found := process.extractOne(word, each, scorer=OSA.distance, score_cutoff=slips))
        ]
        return min(near, key=lambda found: (found[1], -self._popularity[found[0]]))[0] if near else word

    def rarity(self, term: str) -> float:
        return float(self._rarity[self._columns[term]]) if term in self._columns else 0

    def scores(self, terms: Sequence[str]) -> NDArray[np.float32]:
        weights, scores = self._weights, np.zeros(self._weights.shape[0], np.float32)
        for column in {self._columns[term] for term in terms if term in self._columns}:
            cells = slice(weights.indptr[column], weights.indptr[column + 1])
            scores[weights.indices[cells]] += weights.data[cells]
        return scores

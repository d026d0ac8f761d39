"""Tells a text's language by its script and its commonest words."""

import re
from functools import cache

import wordfreq

from waypost_concept_extractor.terms import HAN, KANA, LETTER

_SAMPLE = 5000
_FEWEST_WORDS = 6
_ENGLISH_SHARE = 0.2  # of the words, among English's commonest


def language_of(text: str) -> str:
    """A code such as "en" or "zh". Chinese with English terms or translations is Chinese; what is unclear, English."""
    sample = text[:_SAMPLE].lower()
    words = re.findall(f"{LETTER}+", sample)
    han, kana = (len(re.findall(f"[{script}]", sample)) for script in (HAN, KANA))
    if 2 * (han + kana) > len(words):
        return "ja" if 4 * kana > han else "zh"

    def common(language: str) -> int:
        return len([word for word in words if word in _commonest(language)])

    if (len(words) < _FEWEST_WORDS and "".join(words).isascii()) or common("en") >= _ENGLISH_SHARE * len(words):
        return "en"
    best = max(sorted(wordfreq.available_languages("small").keys() - {"ja", "zh"}), key=common)
    return best if common(best) >= max(2, 2 * common("en"), _ENGLISH_SHARE * len(words)) else "en"


@cache
def _commonest(language: str) -> frozenset[str]:
    return frozenset(word for word in wordfreq.top_n_list(language, 100, "small") if word[1:] or not word.isascii())

"""Texts as sentences, and sentences as numbered words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waypost_knowledge_tracer.answers import Ints

PADDING, UNKNOWN = 0, 1
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character is a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\S")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[.!?][\"'”’])\s+|(?<=[。！？])|\n")
_CHARACTERS_A_WORD = 30  # more than enough, so that a long text is not read to its end


def sentences_of(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def words_of(text: str, most: int) -> list[str]:
    return _WORD.findall(text[: most * _CHARACTERS_A_WORD].casefold())[:most]


@dataclass(frozen=True)
class Lexicon:
    words: list[str]
    length: int  # the words that are read of each text

    def __len__(self) -> int:
        return len(self.words) + 2

    def encode(self, texts: Sequence[str]) -> Ints:
        """[texts, length]. An empty text is one unknown word."""
        encoded = np.full((len(texts), self.length), PADDING)
        for row, text in zip(encoded, texts, strict=True):
            numbers = [self._numbers.get(word, UNKNOWN) for word in words_of(text, self.length)] or [UNKNOWN]
            row[: len(numbers)] = numbers
        return encoded

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, 2)}

"""Cuts a document into overlapping windows of tokens, each after the document's hints."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from waypost_concept_extractor import tags
from waypost_concept_extractor.documents import Document, Span
from waypost_concept_extractor.terms import WORD
from waypost_encoders.graph import special_tokens

# Shares of a window.
_OVERLAP = 1 / 8
_HINT = 1 / 20


@dataclass(frozen=True)
class Window:
    tokens: list[int]  # with the hints and special tokens
    own: slice  # where the document's tokens are in `tokens`
    held: slice  # which of the document's tokens those are
    decided: slice  # the document's tokens that are nearer to this window's middle than to another's


@dataclass(frozen=True)
class Tokenized:
    starts: NDArray[np.int64]  # [tokens]: offsets in the text
    ends: NDArray[np.int64]
    allowed: NDArray[np.float32]  # [tokens, tags]: added to the scores, it keeps spans from splitting a word
    windows: list[Window]

    def within(self, span: Span) -> slice:
        """The tokens that overlap it."""
        return slice(int(self.ends.searchsorted(span.start, "right")), int(self.starts.searchsorted(span.end)))


class Windowing:
    def __init__(self, tokenizer: Tokenizer, window: int, with_hints: bool) -> None:
        self._tokenizer = tokenizer
        self._window = window
        self._with_hints = with_hints
        self._before, self._after = special_tokens(tokenizer)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokenized]:
        # With the space, RoBERTa reads the first word as it reads the others.
        texts = [" " + document.text.replace("\n", " ") for document in documents]
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        tokenized = []
        for document, encoding in zip(documents, encodings, strict=True):
            offsets = np.maximum(np.array(encoding.offsets, np.int64).reshape(-1, 2) - 1, 0)
            starts, ends = _without_spaces(document.text, offsets)
            kept = starts < ends  # Runs of spaces would cost time and say nothing.
            starts, ends = starts[kept], ends[kept]
            windows = self._windows(np.array(encoding.ids)[kept].tolist(), self._opening(document))
            tokenized.append(Tokenized(starts, ends, _allowed(document.text, starts, ends), windows))
        return tokenized

    def _opening(self, document: Document) -> list[int]:
        opening = list(self._before)
        for hint in filter(None, document.hints if self._with_hints else ()):
            tokens = self._tokenizer.encode(f" {hint[:500]}", add_special_tokens=False).ids
            opening += tokens[: int(self._window * _HINT)] + self._after
        return opening

    def _windows(self, tokens: list[int], opening: list[int]) -> list[Window]:
        if not tokens:
            return []
        margin = int(self._window * _OVERLAP / 2)
        room = self._window - len(opening) - len(self._after)
        count = 1 if len(tokens) <= room else -(-len(tokens) // (room - 2 * margin))
        windows = []
        for number in range(count):
            decided = slice(len(tokens) * number // count, len(tokens) * (number + 1) // count)
            held = slice(max(0, decided.start - margin), min(len(tokens), decided.stop + margin))
            own = slice(len(opening), len(opening) + held.stop - held.start)
            windows.append(Window(opening + tokens[held] + self._after, own, held, decided))
        return windows


def _without_spaces(text: str, offsets: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    printed = np.array([place for place, character in enumerate(text) if not character.isspace()] + [len(text)])
    return printed[np.searchsorted(printed, offsets[:, 0])], offsets[:, 1]


def _allowed(text: str, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.float32]:
    within_word = np.zeros(len(text) + 1, bool)
    for word in WORD.finditer(text):
        within_word[word.start() + 1 : word.end()] = True
    allowed = np.zeros((len(starts), tags.COUNT), np.float32)
    allowed[np.flatnonzero(within_word[starts])[:, None], [tags.SINGLE, tags.BEGIN]] = tags.NEVER
    allowed[np.flatnonzero(within_word[ends])[:, None], [tags.SINGLE, tags.END]] = tags.NEVER
    allowed[:1, [tags.INSIDE, tags.END]] = allowed[-1:, [tags.BEGIN, tags.INSIDE]] = tags.NEVER
    return allowed

"""Labelled texts, and made-up ones that set no task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Self

import grpc
import numpy as np

from waypost.catalog_mirror import CatalogMirror
from waypost_bloom_classifier.items import items_of
from waypost_bloom_classifier.levels import read_levels
from waypost_bloom_classifier.networks import OUTPUTS, Floats
from waypost_bloom_classifier.sheets import Sheet
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition, invalid_argument

FEWEST = 100
_OTHERS_SHARE = 0.1
_NOUN_OPENERS = {"the", "a", "an"}
_CLAUSE_WORDS = {"and", "to", "or", "how", "what", "why", "which"}
_JOINTS = (
    "is",
    "are",
    "was",
    "were",
    "has",
    "depends on",
    "became",
    "includes",
    "led to",
    "will be",
    "can be",
    "means",
)


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: Floats  # [texts, OUTPUTS] of 0 and 1

    @classmethod
    def of(cls, texts: Sequence[str], levels: Sequence[Sequence[int]]) -> Self:
        """Repeats are merged, so that none is both learned from and validated on."""
        merged: dict[str, set[int]] = {}
        for text, own in zip(texts, levels, strict=True):
            if own and (items := items_of(text)):
                merged.setdefault(" ".join(items), set()).update(own)
        labels = [[level in own for level in range(OUTPUTS)] for own in merged.values()]
        return cls(list(merged), np.array(labels, np.float32).reshape(-1, OUTPUTS))

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.texts + other.texts, np.concatenate([self.labels, other.labels]))

    def split(self, share: float) -> tuple[Self, Self]:
        """The rest, and that share of each level's texts."""
        order = np.random.default_rng(0).permutation(len(self))
        order = order[self.labels.argmax(1)[order].argsort(kind="stable")]
        held = np.diff(np.floor(np.arange(len(self) + 1) * share)) > 0
        rest, part = (
            type(self)([self.texts[row] for row in rows], self.labels[rows]) for rows in (order[~held], order[held])
        )
        return rest, part

    def with_others(self) -> Self:
        """Adds texts that set no task: notices, and titles and statements made from the tasks' own topics."""
        random = np.random.default_rng(len(self))
        notices = resources.files(__package__).joinpath("notices.txt").read_text("utf-8").splitlines()
        topics = [topic for text in self.texts if (topic := _topic(text))] or notices

        def other(kind: int) -> str:
            first, second = (topics[row] for row in random.integers(len(topics), size=2))
            pieced = [first, f"{first} {random.choice(_JOINTS)} {second}.", first.partition(" ")[2]]
            text = pieced[kind] if kind < len(pieced) else notices[random.integers(len(notices))]
            return text[:1].upper() + text[1:]

        texts = [other(number % 5) for number in range(round(_OTHERS_SHARE * len(self)))]
        return self + type(self)(texts, np.eye(OUTPUTS, dtype=np.float32)[[-1] * len(texts)])


def _topic(text: str) -> str:
    """A noun phrase from after the verb, or nothing."""
    words = text.rstrip(".?").split()
    start = next((place for place, word in enumerate(words) if place and word in _NOUN_OPENERS), len(words))
    end = next(
        (at for at in range(start, len(words)) if words[at] in _CLAUSE_WORDS or not words[at].isalpha()), len(words)
    )
    return " ".join(words[start:end]) if end - start > 2 else ""


def read_examples(
    channel: grpc.Channel, files: Sequence[Path] | None, column: str | None, encoding: str | None
) -> Examples:
    texts: list[str] = []
    levels: list[list[int]] = []
    for sheet in (Sheet.read(file, column, encoding) for file in files or ()):
        if not sheet.clean:
            raise invalid_argument("nothing was trained; mend the lines above")
        texts, levels = texts + sheet.texts, levels + sheet.labels()
    if not files:
        catalog = CatalogMirror(channel, only_questions=True)
        catalog.refresh()
        for objective in catalog.objectives.values():
            with suppress(ValueError):
                levels.append(read_levels(" ".join(objective.levels)))
                texts.append(objective.text)
    examples = Examples.of(texts, levels)
    if len(examples) < FEWEST or (examples.labels.sum(0) > 0).sum() < 2:
        raise failed_precondition(
            f"bloom needs {FEWEST} different labelled texts of at least two levels; it found {len(examples)}. "
            "The shipped model works without training."
        )
    if left_out := len(texts) - len(examples):
        tell(f"Leaving out {left_out:,} rows that are empty, unlabelled or repeated")
    return examples

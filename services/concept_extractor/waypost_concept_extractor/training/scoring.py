"""How well found concepts agree with labels."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from waypost_concept_extractor.documents import Concept
from waypost_concept_extractor.terms import key_of

LOWEST_CUT = 0.15


def agreement(found: Iterable[Collection[str]], meant: Iterable[Collection[str]]) -> dict[str, float]:
    """Micro-averaged over each text's set of concepts, whatever their case, plural or hyphens."""
    said, true = (
        {(text, key_of(name)) for text, names in enumerate(side) for name in names} for side in (found, meant)
    )
    both = len(said & true)
    return {
        "precision": both / max(len(said), 1),
        "recall": both / max(len(true), 1),
        "f1": 2 * both / max(len(said) + len(true), 1),
    }


def names_from(found: Sequence[Sequence[Concept]], cut: float) -> list[list[str]]:
    return [[concept.name for concept in concepts if concept.confidence >= cut] for concepts in found]


def best_cut(found: Sequence[Sequence[Concept]], meant: Sequence[Collection[str]]) -> float:
    """The confidence cut with the highest F1, judged along with its neighbours since the texts are few."""
    cuts = np.arange(LOWEST_CUT, 0.9, 0.05).round(2)
    scores = [agreement(names_from(found, cut), meant)["f1"] for cut in cuts]
    smoothed = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid")
    return float(cuts[(smoothed - 1e-6 * np.abs(cuts - 0.5)).argmax()])  # Among equals, the one nearest a half.

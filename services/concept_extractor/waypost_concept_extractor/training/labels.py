"""What labels say of each token's tag, where they are complete and where they come from a dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waypost_concept_extractor import tags
from waypost_concept_extractor.documents import Document, Span
from waypost_concept_extractor.windows import Tokenized


@dataclass(frozen=True)
class Labelled:
    document: Document
    concepts: Sequence[Span]
    doubtful: Sequence[Span] = ()  # where the labels may have missed a concept

    @property
    def names(self) -> list[str]:
        return [self.document.text[start:end] for start, end in self.concepts]


def evidence_of(text: Labelled, tokens: Tokenized) -> NDArray[np.float32]:
    """[tokens, tags]: the log-likelihood of the labels if a token had that tag."""
    evidence = np.full((len(tokens.starts), tags.COUNT), tags.NEVER, np.float32)
    evidence[:, tags.OUTSIDE] = 0
    for span in text.doubtful:
        evidence[tokens.within(span)] = 0
    for span in text.concepts:
        held = tokens.within(span)
        count = held.stop - held.start
        known = [tags.SINGLE] * count if count < 2 else [tags.BEGIN, *[tags.INSIDE] * (count - 2), tags.END]
        evidence[held] = tags.NEVER * (1 - np.eye(tags.COUNT)[known])
    return evidence

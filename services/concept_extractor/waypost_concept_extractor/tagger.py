"""The trained token classifier, as it is served."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from waypost_concept_extractor import tags
from waypost_concept_extractor.documents import Concept, Document, Span
from waypost_concept_extractor.languages.filler import is_filler
from waypost_concept_extractor.variants import concept_of, grouped, with_every_mention
from waypost_concept_extractor.windows import Tokenized, Windowing
from waypost_encoders.batches import in_batches
from waypost_encoders.graph import Checkpoint, Graph, load_tokenizer

_CHARACTERS_AT_ONCE = 100_000  # bounds the memory that tokens' states take


class TaggerSettings(BaseModel, frozen=True):
    encoder: str
    cut: float
    """The least confidence of a concept."""
    languages: list[str]
    """Those that it was trained on."""
    with_hints: bool
    """Whether its training texts had any. Otherwise hints would only confuse it."""


class Tagger:
    def __init__(self, folder: Path, settings: TaggerSettings) -> None:
        self.settings = settings
        self._graph = Graph(folder)
        self._windowing = Windowing(load_tokenizer(folder), self._graph.window, settings.with_hints)

    def extract(
        self, documents: Sequence[Document], with_vectors: bool = False, checkpoint: Checkpoint = lambda: None
    ) -> Iterator[list[Concept]]:
        for part in in_batches(documents, Document.size, _CHARACTERS_AT_ONCE):
            tokenized = self._windowing.tokenize(part)
            read = self._read(tokenized, ["scores", "states"] if with_vectors else ["scores"], checkpoint)
            for document, tokens, (scores, *states) in zip(part, tokenized, read, strict=True):
                concepts = concepts_from(document.text, tokens, scores, self.settings.cut)
                yield [_with_vector(each, tokens, *states) for each in concepts] if with_vectors else concepts

    def _read(
        self, tokenized: Sequence[Tokenized], outputs: list[str], checkpoint: Checkpoint
    ) -> list[list[NDArray[np.float32]]]:
        """For each document, each output for every token, from the window that has it nearest its middle."""
        widths = [self._graph.widths[output] for output in outputs]
        joined = [[np.empty((len(tokens.starts), width), np.float32) for width in widths] for tokens in tokenized]
        windows = [(number, window) for number, tokens in enumerate(tokenized) for window in tokens.windows]
        for row, results in self._graph.run([window.tokens for _, window in windows], outputs, checkpoint):
            number, window = windows[row]
            shift = window.own.start - window.held.start
            for whole, result in zip(joined[number], results, strict=True):
                whole[window.decided] = result[window.decided.start + shift : window.decided.stop + shift]
        return joined


def concepts_from(text: str, tokens: Tokenized, scores: NDArray[np.float32], cut: float) -> list[Concept]:
    """Most confident first."""
    if not len(scores):
        return []
    chances = {}
    for first, last, chance in tags.likely_spans(tags.marginals(scores + tokens.allowed), cut):
        span = Span(int(tokens.starts[first]), int(tokens.ends[last]))
        if not is_filler(text[span.start : span.end]):
            chances[span] = min(chance, 1.0)
    groups = sorted(grouped(text, chances).values(), key=lambda spans: -max(map(chances.__getitem__, spans)))
    return [
        concept_of(text, mentions, max(map(chances.__getitem__, spans)))
        for spans, mentions in zip(groups, with_every_mention(text, groups), strict=True)
    ]


def _with_vector(concept: Concept, tokens: Tokenized, states: NDArray[np.float32]) -> Concept:
    total = np.concatenate([states[tokens.within(span)] for span in concept.mentions]).sum(axis=0)
    return replace(concept, vector=total / np.linalg.norm(total))

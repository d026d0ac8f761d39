"""Finds concepts without training: candidate phrases, ranked by their counts and by the encoder.

A score is a sum on the scale of log-odds, and the confidence its logistic function.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from waypost_concept_extractor.candidates import Candidate, candidates_of, words_in
from waypost_concept_extractor.documents import Concept, Document, Span
from waypost_concept_extractor.languages.detection import language_of
from waypost_concept_extractor.terms import Dictionary, key_of
from waypost_concept_extractor.variants import concept_of, name_of, with_every_mention
from waypost_encoders.batches import in_batches
from waypost_encoders.graph import Checkpoint

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

# Together they point to where the encoder puts words that say nothing.
_EMPTY_WORDS = ["thing", "something", "way", "important point", "good result", "this approach", "example", "method"]
_TOPIC_WEIGHT, _EMPTINESS_WEIGHT = 2.0, 3.5
_MOST_FROM_ENCODER = 1.2  # A candidate that is further below the cut is not worth encoding.
_CHARACTERS_AT_ONCE = 300_000
_ABSTRACT_WORDS = 150


@dataclass(frozen=True)
class _Shortlist:
    names: list[str]
    mentions: list[list[Span]]
    scores: NDArray[np.float64]
    most: int


def mine(
    documents: Sequence[Document], embed: Embed, with_vectors: bool = False, checkpoint: Checkpoint = lambda: None
) -> Iterator[list[Concept]]:
    """Each document's concepts, most confident first. They do not depend on the other documents."""
    for part in in_batches(documents, Document.size, _CHARACTERS_AT_ONCE):
        checkpoint()
        shortlists = [_shortlist(document) for document in part]
        names = list(dict.fromkeys(name for shortlist in shortlists for name in shortlist.names))
        if not names:
            yield from ([] for _ in part)
            continue
        vectors = embed([*_EMPTY_WORDS, *names])
        emptiness = _unit(vectors[: len(_EMPTY_WORDS)].sum(axis=0))
        rows = {name: row for row, name in enumerate(names, len(_EMPTY_WORDS))}
        for document, shortlist in zip(part, shortlists, strict=True):
            own = vectors[[rows[name] for name in shortlist.names]]
            concepts = _ranked(document.text, shortlist, own, emptiness) if shortlist.names else []
            yield [replace(concept, vector=own[row]) if with_vectors else concept for concept, row in concepts]


def _shortlist(document: Document) -> _Shortlist:
    text = document.text
    words = words_in(text, language_of(text))
    candidates = candidates_of(text, words)
    names = [name_of(text, candidate.mentions) for candidate in candidates]
    hints = ". ".join(document.hints)
    hinted = {key_of(hints[start:end]) for start, end in Dictionary(names).matches(hints)} if hints.strip(". ") else ()
    scores = np.array(
        [_score(each, len(words), key_of(name) in hinted) for each, name in zip(candidates, names, strict=True)]
    )
    most = math.ceil(1.2 * math.sqrt(len(words)))
    kept = [row for row in np.argsort(-scores, kind="stable")[: 2 * most] if scores[row] > -_MOST_FROM_ENCODER]
    return _Shortlist([names[row] for row in kept], [candidates[row].mentions for row in kept], scores[kept], most)


def _score(candidate: Candidate, text_words: int, hinted: bool) -> float:
    """What counts and word lists say."""
    # A phrase is a term more often than a word is, and a rare word more often than a common one.
    shape = 1.9 - 0.25 * candidate.zipf if candidate.words > 1 else 2.3 - 0.8 * candidate.zipf
    repeats = 1.2 * math.log(max(candidate.free, 0.4))
    # A long text has many phrases that pass by once. In a title, there is room for little else.
    length = -0.6 * math.log(max(text_words, 25) / _ABSTRACT_WORDS)
    early = -0.15 * min(math.log(1 + candidate.mentions[0].start / 100), 2.5)
    doubts = 1.2 * candidate.generic_head + 0.8 * (not candidate.whole) + 0.8 * (candidate.words > 4)
    return shape + repeats + length + early - doubts + 1.2 * hinted


def _ranked(
    text: str, shortlist: _Shortlist, vectors: NDArray[np.float32], emptiness: NDArray[np.float32]
) -> list[tuple[Concept, int]]:
    # The candidates tell the topic without the filler, and cost far less to encode than the text would.
    topic = _unit(_logistic(shortlist.scores) @ vectors)
    scores = (
        shortlist.scores + _TOPIC_WEIGHT * (vectors @ topic - 0.5) - _EMPTINESS_WEIGHT * (vectors @ emptiness - 0.25)
    )
    rows = [row for row in np.argsort(-scores, kind="stable")[: shortlist.most].tolist() if scores[row] >= 0]
    mentions = with_every_mention(text, [shortlist.mentions[row] for row in rows])
    return [
        (concept_of(text, spans, float(_logistic(scores[row]))), row) for row, spans in zip(rows, mentions, strict=True)
    ]


def _logistic(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-scores)))


def _unit(vector: NDArray[np.floating]) -> NDArray[np.float32]:
    return (vector / np.linalg.norm(vector)).astype(np.float32)

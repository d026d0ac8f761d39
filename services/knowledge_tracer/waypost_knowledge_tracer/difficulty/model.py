"""A published difficulty model: the sentence network, a regression on the encoder's vectors, and the plain mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import grpc
import numpy as np

from waypost_encoders.vectors import QUESTION_CHARACTERS, QUESTION_TOKENS, embed
from waypost_knowledge_tracer.answers import Floats, Ints
from waypost_knowledge_tracer.graphs import Graph
from waypost_knowledge_tracer.words import Lexicon, sentences_of

FAMILY = "difficulty"
FORMAT_VERSION = 1
SENTENCES, OPTIONS = 64, 8
_QUESTIONS_AT_ONCE = 64


class Worded(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def passage(self) -> str: ...
    @property
    def options(self) -> Sequence[str]: ...


def parts_of(question: Worded) -> tuple[list[str], list[str], list[str]]:
    """The question, its passage's sentences and its options."""
    return [question.text], sentences_of(question.passage)[:SENTENCES], list(question.options[:OPTIONS])


def network_inputs(questions: Sequence[Worded], lexicon: Lexicon) -> dict[str, Ints]:
    """The distinct sentences' words, and each question's parts as rows among them, from 1; 0 is padding."""
    parts = [parts_of(question) for question in questions]
    rows = {text: row for row, text in enumerate(dict.fromkeys(t for each in parts for part in each for t in part), 1)}
    inputs = {"words": lexicon.encode(["", *rows])}
    for name, texts in zip(("asked", "passage", "options"), zip(*parts, strict=True), strict=True):
        inputs[name] = np.zeros((len(questions), max(1, *map(len, texts))), np.int64)
        for row, own in zip(inputs[name], texts, strict=True):
            row[: len(own)] = [rows[text] for text in own]
    return inputs


def encoder_inputs(channel: grpc.Channel, questions: Sequence[Worded], version: str) -> tuple[Floats, str]:
    """The vectors of the question and of its passage's opening, then the lengths of the parts."""
    texts = [" ".join([each.text, *each.options]) for each in questions] + [each.passage for each in questions]
    cut = [text[:QUESTION_CHARACTERS] for text in texts]
    vectors, version = embed(channel, cut, max_tokens=QUESTION_TOKENS, model_version=version)
    lengths = [
        [len(each.text), len(each.passage), sum(map(len, each.options)), len(each.options)] for each in questions
    ]
    return np.hstack([*np.split(vectors, 2), np.log1p(lengths) / 3]), version


@dataclass(frozen=True)
class DifficultyModel:
    method: str  # the best on held-out questions
    mean: float
    lexicon: Lexicon
    network: Graph
    encoder_version: str
    weights: Floats  # of `encoder_inputs`, then the intercept

    def by_network(self, questions: Sequence[Worded]) -> tuple[Floats, list[Floats]]:
        """Also each question's attention to its passage's sentences, followed by padding."""
        batches = (questions[at : at + _QUESTIONS_AT_ONCE] for at in range(0, len(questions), _QUESTIONS_AT_ONCE))
        outputs = [self.network.run(**network_inputs(batch, self.lexicon)) for batch in batches]
        return np.concatenate([values for values, _ in outputs]), [row for _, weights in outputs for row in weights]

    def by(self, method: str, channel: grpc.Channel, questions: Sequence[Worded]) -> Floats:
        if method == "mean":
            return np.full(len(questions), self.mean)
        if method == "tacnn":
            return self.by_network(questions)[0]
        inputs, _ = encoder_inputs(channel, questions, self.encoder_version)
        return np.asarray(inputs @ self.weights[:-1] + self.weights[-1]).clip(0, 1)

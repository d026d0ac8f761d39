"""The two kinds of model as they are served. Each gives a logit for every level, and a last for setting no task."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import grpc
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from pydantic import BaseModel

from waypost_bloom_classifier.items import words_of
from waypost_bloom_classifier.levels import LEVELS
from waypost_encoders.graph import Graph, by_length, load_tokenizer, padded
from waypost_encoders.vectors import embed

FAMILY, FORMAT_VERSION = "bloom", 1
DEFAULT, DEFAULT_FOLDER = "default", Path(__file__).with_name("default")
OUTPUTS = len(LEVELS) + 1
CALIBRATION_FILE, WORDS_FILE, WORDS_GRAPH = "calibration.json", "words.json", "words.onnx"
PROBE = "compare"
_SHARE_OF_CUES = 0.6
UNKNOWN_WORD = 1  # 0 is padding

Floats = NDArray[np.float32]


class Calibration(BaseModel, frozen=True):
    """Platt's, for each output."""

    slopes: list[float]
    intercepts: list[float]

    def applied(self, logits: Floats) -> Floats:
        return np.asarray(logits * np.array(self.slopes) + np.array(self.intercepts), np.float32)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / CALIBRATION_FILE).read_bytes())


class FineTuned:
    def __init__(self, folder: Path) -> None:
        self._graph, self._tokenizer = Graph(folder), load_tokenizer(folder)
        self._tokenizer.enable_truncation(self._graph.window)

    def logits(self, texts: Sequence[str]) -> Floats:
        logits = np.empty((len(texts), OUTPUTS), np.float32)
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]
        for row, (own,) in self._graph.run(rows, ["logits"]):
            logits[row] = own
        return logits


class WordReader:
    """The shipped default: weights for words and pairs of words, and networks over each word's vector."""

    def __init__(self, folder: Path, channel: grpc.Channel) -> None:
        stored = json.loads((folder / WORDS_FILE).read_bytes())
        self._numbers = {word: number for number, word in enumerate(stored["words"], UNKNOWN_WORD + 1)}
        self._probe, self._channel = np.float32(stored["probe"]), channel
        self._cues = {cue: np.array(weights, np.float32) for cue, weights in stored["cues"].items()}
        self._session = onnxruntime.InferenceSession(folder / WORDS_GRAPH, providers=["CPUExecutionProvider"])

    def usable_encoder(self) -> str:
        """The live encoder's version, if it is the one that the model was trained with."""
        try:
            [vector], version = embed(self._channel, [PROBE])
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                raise
            return ""
        return version if vector.shape == self._probe.shape and vector @ self._probe > 0.97 else ""

    def logits(self, texts: Sequence[str], encoder_version: str) -> Floats:
        rows, words = numbered_words(texts)
        vectors = np.zeros((len(words), self._probe.size), np.float32)
        if encoder_version:
            vectors = embed(self._channel, words, model_version=encoder_version).values
        known = np.array([self._numbers.get(word, UNKNOWN_WORD) for word in words])
        logits = np.empty((len(texts), OUTPUTS), np.float32)
        for batch in by_length([len(row) for row in rows], 4096):
            tokens, mask = padded([rows[number] for number in batch])
            [logits[batch]] = self._session.run(None, {"words": known[tokens] * mask, "vectors": vectors[tokens]})
        logits[:, :-1] *= 1 - _SHARE_OF_CUES
        for own, row in zip(logits, rows, strict=True):
            weights = [self._cues[cue] for cue in cues_of([words[number] for number in row]) if cue in self._cues]
            own[:-1] += _SHARE_OF_CUES * np.sum(weights, 0)
        return logits


def cues_of(words: list[str]) -> list[str]:
    """Each word, each pair, each word that opens a clause, and one cue that every text has."""
    pairs = list(zip(["^", *words], words, strict=False))
    opening = [f">{word}" for before, word in pairs if before in ("^", ",", ".", ";", "and", "or", "to")]
    return list(dict.fromkeys(["", *words, *map(" ".join, pairs), *opening]))


def numbered_words(texts: Sequence[str]) -> tuple[list[list[int]], list[str]]:
    """Each text's words as numbers, and the word that each number stands for."""
    numbers: dict[str, int] = {}
    rows = [[numbers.setdefault(word, len(numbers)) for word in words_of(text) or ["."]] for text in texts]
    return rows, list(numbers)

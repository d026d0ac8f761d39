"""Makes the model that ships with Waypost.

Usage: WAYPOST_SERVER=HOST:PORT python -m waypost_bloom_classifier.training.default FILE...
The server is a `waypost serve embedding` with the default encoder.
"""

import io
import json
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

import grpc
import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from waypost_bloom_classifier import networks
from waypost_bloom_classifier.items import words_of
from waypost_bloom_classifier.networks import OUTPUTS, UNKNOWN_WORD, Floats, WordReader, numbered_words
from waypost_bloom_classifier.training.examples import Examples, read_examples
from waypost_bloom_classifier.training.heads import reversed_rows
from waypost_bloom_classifier.training.scoring import calibration_of, figures
from waypost_encoders.graph import padded
from waypost_encoders.training.dropout import Dropout
from waypost_encoders.training.fitting import shuffled_batches, warm_then_falling
from waypost_encoders.vectors import embed
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings

_READERS, _EPOCHS, _RATE, _BATCH_TOKENS = 4, 8, 0.003, 512
_LISTED, _OWN, _WIDTH = 3000, 16, 64
_FORGOTTEN, _WITHOUT_VECTORS = (
    0.15,
    0.1,
)  # the shares of words that pose as unlisted, and of texts read by the list alone
_LOGITS_A_MARGIN = 3.5
_HELD_OUT, _MOST_REPEATS = 0.08, 3


class _Reader(nn.Module):
    def __init__(self, dimensions: int, seed: int) -> None:
        super().__init__()
        self.own, self.from_own = nn.Embedding(_LISTED + UNKNOWN_WORD + 1, _OWN), nn.Linear(_OWN, _WIDTH)
        self.own.weight.data *= 0.3
        self.from_vector, self.dropout = (
            nn.Linear(dimensions, _WIDTH, bias=False),
            Dropout(0.25, np.random.default_rng(seed)),
        )
        self.ahead, self.back = (nn.LSTM(_WIDTH, _WIDTH, batch_first=True) for _ in range(2))
        self.output = nn.Linear(3 * _WIDTH, OUTPUTS)

    def forward(self, words: Tensor, vectors: Tensor) -> Tensor:
        mask = (words > 0).long()
        inputs = self.dropout(self.from_own(self.own(words)) + 8 * self.from_vector(vectors))
        back = reversed_rows(self.back(reversed_rows(inputs, mask))[0], mask)
        states = torch.cat([self.ahead(inputs)[0], back, inputs.tanh()], 2)
        logits: Tensor = self.output(self.dropout((states - 2.0 * (1 - mask)[..., None]).amax(1)))
        return logits


class _Committee(nn.ModuleList):
    def forward(self, words: Tensor, vectors: Tensor) -> Tensor:
        return torch.stack([reader(words, vectors) for reader in self]).mean(0)


def _fit(reader: _Reader, rows: list[list[int]], known: np.ndarray, vectors: Floats, labels: Tensor, seed: int) -> None:
    random, lengths = np.random.default_rng(seed), np.array([len(row) for row in rows])
    batches = [batch for _ in range(_EPOCHS) for batch in shuffled_batches(lengths, _BATCH_TOKENS, random)]
    optimiser = torch.optim.AdamW(reader.parameters(), _RATE, weight_decay=0.1, fused=True)
    schedule = warm_then_falling(optimiser, len(batches), 0.05)
    for batch in batches:
        tokens, mask = padded([rows[row] for row in batch])
        with_vectors = random.random((len(batch), 1)) >= _WITHOUT_VECTORS
        words = np.where(random.random(tokens.shape) < _FORGOTTEN * with_vectors, UNKNOWN_WORD, known[tokens]) * mask
        logits = reader(torch.from_numpy(words), torch.from_numpy(vectors[tokens] * with_vectors[..., None]))
        torch.autograd.backward(nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]))
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


def _cue_weights(examples: Examples) -> dict[str, list[float]]:
    """A linear SVM for each level, whose L1 penalty leaves few cues any weight."""
    counter = CountVectorizer(analyzer=lambda text: networks.cues_of(words_of(text)), min_df=2)
    cues, svm = (
        counter.fit_transform(examples.texts),
        LinearSVC(penalty="l1", C=0.3, tol=1e-2, fit_intercept=False, random_state=0),
    )
    weights = np.array([svm.fit(cues, truth).coef_[0] for truth in examples.labels.T[:-1]]).T * _LOGITS_A_MARGIN
    return {
        cue: own.tolist()
        for cue, own in zip(counter.get_feature_names_out(), weights.round(2), strict=True)
        if own.any()
    }


def make_default(channel: grpc.Channel, sets: Sequence[Examples], folder: Path) -> list[dict[str, float]]:
    """Returns each set's held-out figures. A small set is repeated, so that a large one does not drown it."""
    parts = [each.split(_HELD_OUT) for each in sets]
    repeats = [min(max(map(len, sets)) // len(each), _MOST_REPEATS) for each in sets]
    learned = reduce(
        Examples.__add__, [own for (own, _), count in zip(parts, repeats, strict=True) for _ in range(count)]
    )
    learned = learned.with_others()
    rows, words = numbered_words(learned.texts)
    listed = [
        words[number] for number, _ in Counter(number for row in rows for number in set(row)).most_common(_LISTED)
    ]
    numbers = {word: number for number, word in enumerate(sorted(listed), UNKNOWN_WORD + 1)}
    known = np.array([numbers.get(word, UNKNOWN_WORD) for word in words])
    vectors, version = embed(channel, [*words, networks.PROBE], store=True)
    torch.manual_seed(0)
    committee, cores = _Committee(_Reader(vectors.shape[1], seed) for seed in range(_READERS)), torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(cores) as workers:
        labels = torch.from_numpy(learned.labels)
        list(workers.map(lambda seed: _fit(committee[seed], rows, known, vectors, labels, seed), range(_READERS)))  # type: ignore[arg-type]
    torch.set_num_threads(cores)
    (folder / networks.WORDS_GRAPH).write_bytes(_exported(committee, vectors.shape[1]))
    stored = {
        "words": list(numbers),
        "cues": _cue_weights(reduce(Examples.__add__, [own for own, _ in parts])),
        "probe": vectors[-1].astype(float).round(4).tolist(),
    }
    (folder / networks.WORDS_FILE).write_text(json.dumps(stored, separators=(",", ":")), encoding="ascii")
    logits = [WordReader(folder, channel).logits(held.texts, version) for _, held in parts]
    calibration = calibration_of(np.concatenate(logits), np.concatenate([held.labels for _, held in parts]))
    (folder / networks.CALIBRATION_FILE).write_text(calibration.model_dump_json(), encoding="ascii")
    return [figures(calibration.applied(own), held.labels) for own, (_, held) in zip(logits, parts, strict=True)]


def _exported(committee: _Committee, dimensions: int) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            committee.eval(),
            (torch.ones((2, 3), dtype=torch.int64), torch.zeros(2, 3, dimensions)),
            graph,  # type: ignore[arg-type]
            input_names=["words", "vectors"],
            dynamic_axes={name: {0: "texts", 1: "length"} for name in ("words", "vectors")},
            opset_version=20,
            dynamo=False,
        )
    return graph.getvalue()


def main(files: Sequence[str]) -> None:
    with Node(RuntimeSettings(), {}) as node:
        sets = [read_examples(node.channel, [Path(file)], None, None) for file in files]
        for file, own in zip(files, make_default(node.channel, sets, networks.DEFAULT_FOLDER), strict=True):
            print(file, {name: round(value, 3) for name, value in own.items()})


if __name__ == "__main__":
    main(sys.argv[1:])

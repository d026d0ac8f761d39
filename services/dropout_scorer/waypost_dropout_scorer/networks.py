"""The served classifiers. Each splits its log-odds into a column for each topic, and a last for the rest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save_file

from waypost_dropout_scorer.ledger import Floats

_PATH_STEPS = 4


class Trees:
    """Boosted trees whose leaves hold what each topic's splits added on the way there."""

    FILE = "trees.onnx"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._graph = graph
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def contributions(self, values: Floats) -> Floats:
        return np.asarray(self._session.run(None, {"values": values})[0])

    def save(self, folder: Path) -> None:
        (folder / self.FILE).write_bytes(self._graph)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls((folder / cls.FILE).read_bytes())


def compressed(values: Floats) -> Floats:
    """Counts span orders of magnitude, which only trees can take as they are."""
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def dense_inputs(values: Floats, mean: Floats, scale: Floats) -> Floats:
    """Standard scores, then whether each was missing."""
    return np.hstack([np.nan_to_num((compressed(values) - mean) / scale).clip(-6, 6), np.isnan(values)])


@dataclass(frozen=True)
class Dense:
    """Layers with ReLU between them. A single layer is a logistic regression."""

    FILE = "dense.safetensors"

    mean: Floats
    scale: Floats
    topics: Floats  # [inputs, topics]: 1 where the input belongs to the topic.
    layers: list[tuple[Floats, Floats]]

    def contributions(self, values: Floats) -> Floats:
        """Integrated gradients from the average learner, which are exact for a single layer."""
        inputs = dense_inputs(values, self.mean, self.scale)
        steps = _PATH_STEPS if len(self.layers) > 1 else 1
        slope = sum(self._slope(inputs * ((step + 0.5) / steps)) for step in range(steps)) / steps
        parts = (inputs * slope) @ self.topics
        return np.column_stack([parts, self._sums(inputs)[-1][:, 0] - parts.sum(1)])

    def _sums(self, inputs: Floats) -> list[Floats]:
        sums: list[Floats] = []
        for weights, bias in self.layers:
            sums.append((sums[-1].clip(0) if sums else inputs) @ weights + bias)
        return sums

    def _slope(self, inputs: Floats) -> Floats:
        slope = self.layers[-1][0].T
        for (weights, _), sums in zip(self.layers[-2::-1], self._sums(inputs)[-2::-1], strict=True):
            slope = (slope * (sums > 0)) @ weights.T
        return slope

    def save(self, folder: Path) -> None:
        arrays = {"mean": self.mean, "scale": self.scale, "topics": self.topics}
        for number, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights{number}": weights, f"bias{number}": bias}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, folder / self.FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / cls.FILE)
        depth = sum(name.startswith("bias") for name in arrays)
        layers = [(arrays[f"weights{number}"], arrays[f"bias{number}"]) for number in range(depth)]
        return cls(arrays["mean"], arrays["scale"], arrays["topics"], layers)


Network = Trees | Dense

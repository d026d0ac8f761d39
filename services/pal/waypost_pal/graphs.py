"""ONNX graphs, which run in this process or on Triton."""

from typing import Any, Protocol

import onnxruntime
from numpy.typing import NDArray


class GraphUnavailableError(Exception):
    """The server that runs a graph did not answer in time."""


class Graph(Protocol):
    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The outputs in the graph's order. Inputs and outputs have a row for each history."""


class LocalGraph:
    """Runs on the caller's thread: waking others takes longer than one learner."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(None, inputs)
        return outputs

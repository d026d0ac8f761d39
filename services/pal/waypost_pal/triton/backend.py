"""The model.py of an exported version: Triton's Python backend runs the model.onnx beside it.

It runs in Triton's Python, where it needs only NumPy and ONNX Runtime.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton  # type: ignore[import-not-found] # pants: no-infer-dep


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        options = onnxruntime.SessionOptions()
        threads = json.loads(arguments["model_config"])["parameters"]["intra_op_thread_count"]["string_value"]
        options.intra_op_num_threads = int(threads)
        graph = str(Path(__file__).with_name("model.onnx"))
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def execute(self, requests: list[Any]) -> list[Any]:
        """The dynamic batcher gathers requests of equal shapes, and leaves it to the backend to join them."""
        inputs = [
            {name: triton.get_input_tensor_by_name(request, name).as_numpy() for name in self._inputs}
            for request in requests
        ]
        joined = {name: np.concatenate([each[name] for each in inputs]) for name in self._inputs}
        cuts = np.cumsum([len(each[self._inputs[0]]) for each in inputs])[:-1]
        parts = [np.split(output, cuts) for output in self._session.run(None, joined)]
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self._outputs, outputs)))
            for outputs in zip(*parts, strict=True)
        ]

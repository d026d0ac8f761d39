"""Trained networks and trees, as they are served. They run on the caller's thread: waking others takes longer."""

from typing import Any

from waypost_knowledge_tracer.answers import Floats


class Graph:
    """An ONNX graph."""

    suffix = ".onnx"

    def __init__(self, serialized: bytes) -> None:
        import onnxruntime  # Only some models need it.

        self.serialized = serialized
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def run(self, **inputs: Any) -> list[Floats]:
        """Inputs that the graph has no use for are ignored."""
        outputs: list[Floats] = self._session.run(None, {name: inputs[name] for name in self._names})
        return outputs


class Trees:
    """Boosted trees in XGBoost's JSON."""

    suffix = ".json"

    def __init__(self, serialized: bytes) -> None:
        import xgboost  # Takes a second.

        self.serialized = serialized
        self._booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(serialized))

    def logits(self, features: Floats) -> Floats:
        logits: Floats = self._booster.inplace_predict(features, predict_type="margin", validate_features=False)
        return logits

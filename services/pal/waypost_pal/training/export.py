"""torch networks to ONNX graphs."""

import io
import warnings

import torch
from torch import Tensor, nn

from waypost_pal.model import Graph, Transformer
from waypost_pal.training.network import Pal
from waypost_pal.training.ranker import Ranker


class _NextVideo(nn.Module):
    def __init__(self, network: Pal) -> None:
        super().__init__()
        self.network, self.table = network, nn.Parameter(network.table().detach())

    def forward(self, tokens: Tensor, pauses: Tensor, last: Tensor) -> Tensor:
        return self.network.logits(self.table, self.network.predict_after(self.table, tokens, pauses, last)[:, 0])


def export_pal(network: Pal) -> Transformer:
    tokens = torch.zeros((2, 2), dtype=torch.int64)
    inputs = {"tokens": tokens, "pauses": tokens.clone(), "last": torch.ones(2, dtype=torch.int64)}
    graph = _export(_NextVideo(network).eval(), inputs, with_length=("tokens", "pauses"))
    return Transformer(graph, network.window, len(network.output_bias))


def export_ranker(ranker: Ranker) -> Graph:
    of_videos, of_history = torch.zeros(2, 2, ranker.video.in_features), torch.zeros(2, ranker.history.in_features)
    return _export(ranker, {"of_videos": of_videos, "of_history": of_history}, with_length=("of_videos",))


def _export(network: nn.Module, inputs: dict[str, Tensor], with_length: tuple[str, ...]) -> Graph:
    graph = io.BytesIO()
    # The tracing exporter takes a fraction of a second; the one built on torch.export would add a third to a training.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["scores"],
            dynamic_axes={name: {0: "batch", 1: "length"} if name in with_length else {0: "batch"} for name in inputs},
            opset_version=20,
            dynamo=False,
        )
    return Graph(graph.getvalue())

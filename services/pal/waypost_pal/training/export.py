"""torch networks to ONNX graphs."""

import copy
import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from waypost_pal.graphs import LocalGraph
from waypost_pal.histories import Floats
from waypost_pal.tokens import FIRST_VIDEO, MASK
from waypost_pal.training.network import Pal
from waypost_pal.training.ranker import Ranker
from waypost_pal.transformer import Transformer

PICKS = 32
_SPREADS = 4  # of a normalised state, that 8 bits cover
_BIAS_ROWS = 4


class _NextState(nn.Module):
    def __init__(self, network: Pal, mask: Tensor) -> None:
        super().__init__()
        self.network, self.mask = network, nn.Parameter(mask.clone())

    def forward(self, vectors: Tensor, pauses: Tensor, last: Tensor) -> Tensor:
        state: Tensor = self.network.output(self.network.predict_after(vectors, self.mask, pauses, last)[:, 0])
        return state


class _Summary(nn.Module):
    def __init__(self, network: Pal) -> None:
        super().__init__()
        self.network = network

    def forward(self, vectors: Tensor, pauses: Tensor, last: Tensor) -> Tensor:
        return self.network.encode(vectors, pauses, last)[:, 0]


def export_pal(network: Pal) -> Transformer:
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    table, pauses = network.table(), torch.zeros((2, 2), dtype=torch.int64)
    inputs = {"vectors": table[pauses, :-1], "pauses": pauses, "last": torch.ones(2, dtype=torch.int64)}
    next_graph, encoder = (
        _export(each.eval(), inputs, ("vectors", "pauses"), table.shape[1] - 1)
        for each in (_NextState(network, table[MASK, :-1]), _Summary(network))
    )
    norm = network.output[-1]
    assert isinstance(norm, nn.LayerNorm)
    _add_search(next_graph.graph, table[FIRST_VIDEO:].numpy(), (_SPREADS * norm.weight.abs() + norm.bias.abs()).numpy())
    graphs = (LocalGraph(each.SerializeToString()) for each in (next_graph, encoder))
    return Transformer(next(graphs), next(graphs), network.window, table.numpy(), network.video_count)


def export_ranker(ranker: Ranker) -> LocalGraph:
    of_videos, of_history = torch.zeros(2, 2, ranker.video.in_features), torch.zeros(2, ranker.history.in_features)
    inputs = {"of_videos": of_videos, "of_history": of_history}
    return LocalGraph(_export(ranker, inputs, ("of_videos",), "length").SerializeToString())


def _add_search(graph: onnx.GraphProto, videos: Floats, reach: Floats) -> None:
    """Adds the likeliest unwatched videos as an output. Reading the table is most of the work, so it is in 8 bits.

    `reach` is the largest size to expect of each component of a state.
    """
    bias = videos[:, -1:] - (videos[:, -1].max() + videos[:, -1].min()) / 2
    weights = np.hstack([videos[:, :-1] * reach, np.repeat(bias / _BIAS_ROWS, _BIAS_ROWS, 1)])
    weights = np.rint(weights * 127 / np.abs(weights).max()).astype(np.int8)
    picks = min(PICKS, len(videos))
    constants = {
        "steps": (reach / 127).astype(np.float32),
        "middles": np.full(len(reach), 128, np.uint8),
        "middle": np.uint8(128),
        "top": np.uint8(255),
        "bias_columns": np.array([0, 0, 0, _BIAS_ROWS]),
        "weights": np.pad(weights, ((0, 1), (0, 0))).T.copy(),  # The extra video takes the place of NO_VIDEO.
        "last_column": np.array([0, 0, 0, 1]),
        "no_video": np.int64(-1),
        "picked": np.array([picks]),
    }
    lowest = numpy_helper.from_array(np.array([np.iinfo(np.int32).min], np.int32))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    graph.node.extend(
        [
            helper.make_node("QuantizeLinear", ["output", "steps", "middles"], ["coarse"]),
            helper.make_node("Pad", ["coarse", "bias_columns", "top"], ["query"]),
            helper.make_node("MatMulInteger", ["query", "weights", "middle"], ["all_scores"]),
            helper.make_node("Pad", ["watched", "last_column", "no_video"], ["barred"]),
            helper.make_node("Shape", ["barred"], ["barred_shape"]),
            helper.make_node("ConstantOfShape", ["barred_shape"], ["lowest"], value=lowest),
            helper.make_node("ScatterElements", ["all_scores", "barred", "lowest"], ["open_scores"], axis=1),
            helper.make_node("TopK", ["open_scores", "picked"], ["best_scores", "picks"]),
        ]
    )
    graph.input.append(helper.make_tensor_value_info("watched", onnx.TensorProto.INT64, ["batch", "views"]))
    graph.output.append(helper.make_tensor_value_info("picks", onnx.TensorProto.INT64, ["batch", picks]))


def _export(
    network: nn.Module, inputs: dict[str, Tensor], with_length: tuple[str, ...], width: int | str
) -> onnx.ModelProto:
    graph = io.BytesIO()
    # The tracing exporter takes a fraction of a second; the one built on torch.export would add a third to a training.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes={name: {0: "batch", 1: "length"} if name in with_length else {0: "batch"} for name in inputs},
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, ["batch", width]))
    return model

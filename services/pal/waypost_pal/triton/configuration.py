"""A registry's ONNX graph as a Triton model: the graph that it serves, and its config.pbtxt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from google.protobuf import text_format
from onnx import helper, numpy_helper
from tritonclient.grpc import model_config_pb2
from tritonclient.utils import np_to_triton_dtype

from waypost_pal.triton.naming import FINGERPRINT, ROWS_A_REQUEST, fingerprint

HEADER = "# Written by `waypost triton export`, which replaces any changes.\n"
_GPU_BATCH = 8 * ROWS_A_REQUEST  # On a CPU, a batch this large would only keep its first caller waiting.


@dataclass(frozen=True)
class Placement:
    backend: str
    device: str
    instances: int
    threads: int


def served_graph(serialized: bytes) -> onnx.ModelProto:
    """The same graph with its outputs numbered, since Triton returns them in any order, and its fingerprint added."""
    model = onnx.load_from_string(serialized)
    graph = model.graph
    for number, output in enumerate(graph.output):
        graph.node.append(helper.make_node("Identity", [output.name], [f"output_{number}"]))
        output.name = f"output_{number}"
    value = numpy_helper.from_array(np.array([fingerprint(serialized)], np.int64))
    graph.node.extend(
        [
            helper.make_node("Shape", [graph.input[0].name], ["fingerprint_rows"], end=1),
            helper.make_node("Constant", [], ["fingerprint_columns"], value_ints=[1]),
            helper.make_node("Concat", ["fingerprint_rows", "fingerprint_columns"], ["fingerprint_shape"], axis=0),
            helper.make_node("ConstantOfShape", ["fingerprint_shape"], [FINGERPRINT], value=value),
        ]
    )
    graph.output.append(helper.make_tensor_value_info(FINGERPRINT, onnx.TensorProto.INT64, ["batch", 1]))
    return model


def configuration(name: str, graph: onnx.GraphProto, placement: Placement) -> str:
    config = model_config_pb2.ModelConfig(
        name=name,
        backend=placement.backend,
        max_batch_size=_GPU_BATCH if placement.device == "gpu" else ROWS_A_REQUEST,
        version_policy={"all": {}},
        input=map(_tensor, graph.input),
        output=map(_tensor, graph.output),
        # With no delay, a lone request runs at once; those that arrive while an instance is busy form a batch.
        dynamic_batching={},
        instance_group=[{"kind": f"KIND_{placement.device.upper()}", "count": placement.instances}],
        parameters={"intra_op_thread_count": {"string_value": str(placement.threads)}},
    )
    return HEADER + text_format.MessageToString(config, use_short_repeated_primitives=True)


def _tensor(value: onnx.ValueInfoProto) -> dict[str, Any]:
    tensor = value.type.tensor_type
    dims = [dim.dim_value or -1 for dim in tensor.shape.dim[1:]]
    data_type = f"TYPE_{np_to_triton_dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))}"
    return {"name": value.name, "data_type": data_type} | ({"dims": dims} if dims else {"dims": [1], "reshape": {}})

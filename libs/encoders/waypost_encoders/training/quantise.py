"""Rewrites an encoder's graph to 8-bit integers.

ONNX Runtime's own dynamic quantisation gives a whole batch one scale, so a single outlying token coarsens all the
others and a text's vector depends on its neighbours. Here every token has its own scale.

Some models, RoBERTa among them, also have a few channels far larger than the rest. Rotating the inputs and the weights
alike leaves their product as it is, and spreads such a channel over its neighbours.
"""

import numpy as np
import onnx_ir as ir
import scipy.linalg
from numpy.typing import NDArray

_MICROSOFT = "com.microsoft"
_LARGEST = 127
_FEWEST_COLUMNS = 16  # A narrower product, such as a classifier's, costs nothing at full precision.
_BLOCK = 32
# Orthogonal. Its mixed signs keep a level that all channels share from gathering in one.
_ROTATION = (
    np.random.default_rng(0).choice([-1, 1], (_BLOCK, 1)) * scipy.linalg.hadamard(_BLOCK) / np.sqrt(_BLOCK)
).astype(np.float32)


def quantise(model: ir.Model, rotate: bool) -> None:
    """Replaces every product with a weight matrix, and every look-up in an embedding table."""
    graph = model.graph
    graph.opset_imports[_MICROSOFT] = 1
    quantised_inputs: dict[ir.Value, tuple[ir.Value, ir.Value]] = {}
    for node in list(graph):
        edit = _Edit(graph, node)
        if node.op_type == "MatMul" and (weights := _matrix(node.inputs[1])) is not None:
            states = node.inputs[0]
            assert states is not None
            rotated = rotate and len(weights) % _BLOCK == 0
            if rotated:
                weights = (_ROTATION.T @ weights.reshape(-1, _BLOCK, weights.shape[1])).reshape(weights.shape)
            if states not in quantised_inputs:
                quantised_inputs[states] = _quantise_tokens(edit, _rotate(edit, states) if rotated else states)
            edit.finish(_multiply(edit, *quantised_inputs[states], weights))
        elif _gathers_rows(node) and (table := _matrix(node.inputs[0])) is not None:
            edit.finish(_look_up(edit, table, node.inputs[1]))
    for value in list(graph.initializers.values()):
        if not value.uses():
            del graph.initializers[value.name or ""]


class _Edit:
    """Builds the nodes that take one node's place."""

    def __init__(self, graph: ir.Graph, replaced: ir.Node) -> None:
        self._graph, self._replaced = graph, replaced

    def constant(self, array: NDArray[np.generic]) -> ir.Value:
        name = f"quantised_{len(self._graph.initializers)}"
        value = ir.val(name, const_value=ir.tensor(array, name=name))
        self._graph.register_initializer(value)
        return value

    def apply(self, operator: str, *inputs: ir.Value | None, domain: str = "", **attributes: int) -> ir.Value:
        node = ir.node(operator, inputs, attributes, domain=domain)
        self._graph.insert_before(self._replaced, node)
        return node.outputs[0]

    def finish(self, result: ir.Value) -> None:
        self._replaced.outputs[0].replace_all_uses_with(result)
        self._graph.remove(self._replaced, safe=True)


def _gathers_rows(node: ir.Node) -> bool:
    return node.op_type == "Gather" and node.attributes.get_int("axis", 0) == 0


def _matrix(value: ir.Value | None) -> NDArray[np.float32] | None:
    if value is None or value.const_value is None:
        return None
    array = value.const_value.numpy()
    return array if array.ndim == 2 and array.dtype == np.float32 and array.shape[1] >= _FEWEST_COLUMNS else None


def _grid(edit: _Edit) -> tuple[ir.Value, ir.Value]:
    """The step and the zero point that spread -1..1 over an unsigned byte."""
    return edit.constant(np.array(1 / _LARGEST, np.float32)), edit.constant(np.array(128, np.uint8))


def _quantise_tokens(edit: _Edit, states: ir.Value) -> tuple[ir.Value, ir.Value]:
    # Quicker than Abs and Div, which each go through all the values once more or more slowly.
    last = edit.constant(np.array([-1]))
    lowest, highest = (edit.apply(extreme, states, last) for extreme in ("ReduceMin", "ReduceMax"))
    peaks = edit.apply("Max", edit.apply("Neg", lowest), highest)
    scaled = edit.apply("Mul", states, edit.apply("Reciprocal", peaks))
    return edit.apply("QuantizeLinear", scaled, *_grid(edit)), peaks


def _rotate(edit: _Edit, states: ir.Value) -> ir.Value:
    blocks = edit.apply("Reshape", states, edit.constant(np.array([-1, _BLOCK])))
    return edit.apply("Reshape", edit.apply("MatMul", blocks, edit.constant(_ROTATION)), edit.apply("Shape", states))


def _multiply(edit: _Edit, states: ir.Value, peaks: ir.Value, weights: NDArray[np.float32]) -> ir.Value:
    # x86 without VNNI adds each two neighbouring products in 16 bits: bounding pairs of weights keeps that exact.
    pairs = np.add.reduceat(np.abs(weights), np.arange(0, len(weights), 2))
    integers, scales = _round(weights, pairs.max(axis=0))
    step, zero = _grid(edit)
    product = edit.apply(
        "MatMulIntegerToFloat", states, edit.constant(integers), step, edit.constant(scales), zero, domain=_MICROSOFT
    )
    return edit.apply("Mul", product, peaks)


def _look_up(edit: _Edit, table: NDArray[np.float32], rows: ir.Value | None) -> ir.Value:
    integers, scales = _round(table, np.abs(table).max(axis=1, keepdims=True))
    found = edit.apply("Cast", edit.apply("Gather", edit.constant(integers), rows), to=ir.DataType.FLOAT)
    return edit.apply("Mul", found, edit.apply("Gather", edit.constant(scales), rows))


def _round(values: NDArray[np.float32], peaks: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.where(peaks > 0, peaks / _LARGEST, 1).astype(np.float32)
    return np.rint(values / scales).astype(np.int8), scales

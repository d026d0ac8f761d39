"""Writes a torch module as a folder that `Graph` runs, in the quickest form that keeps its results."""

import logging
import warnings
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path

import onnx_ir as ir
import torch
from tokenizers import Tokenizer

from waypost_encoders.graph import GRAPH_FILE, TOKENIZER_FILE
from waypost_encoders.training.quantise import quantise
from waypost_runtime.errors import failed_precondition


class Precision(Enum):
    """Quickest first."""

    PLAIN_8 = "8 bits"
    ROTATED_8 = "8 bits, rotated"
    FULL = "32 bits"

    @property
    def bits(self) -> int:
        return 32 if self is Precision.FULL else 8


def export(
    module: torch.nn.Module,
    outputs: Sequence[str],
    tokenizer: Tokenizer,
    window: int,
    folder: Path,
    agreement: Callable[[], float],
    least: float,
) -> tuple[Precision, float]:
    """`module` takes tokens and mask. `agreement` compares what is now in the folder with the original."""
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    traced = _trace(module.eval(), outputs)
    traced.metadata_props["window"] = str(window)
    for precision in Precision:
        model = traced.clone()
        if precision is not Precision.FULL:
            quantise(model, rotate=precision is Precision.ROTATED_8)
        ir.save(model, folder / GRAPH_FILE)
        if (measured := agreement()) >= least:
            return precision, measured
    raise failed_precondition(f"The exported model differs from the original (agreement {measured:.3f})")


def _trace(module: torch.nn.Module, outputs: Sequence[str]) -> ir.Model:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    mask = torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [1, 1, 1, 1, 0]])
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            (mask * 3, mask),
            input_names=["tokens", "mask"],
            output_names=outputs,
            dynamic_shapes=[{0: "texts", 1: "length"}] * 2,
            opset_version=21,
            verbose=False,
        )
    assert program is not None
    return program.model

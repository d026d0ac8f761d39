"""Exports a Hugging Face encoder to ONNX, and checks the served form against the original."""

import json
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
import transformers
from numpy.typing import NDArray

from waypost_embedding.encoder import GRAPH_FILE, TOKENIZER_FILE, Encoder
from waypost_embedding.training.quantise import quantise
from waypost_embedding.training.source import EncoderError, Source, fetch

_LEAST_COSINE = 0.99
_LONGEST_WINDOW = 512
_PROBES = [
    "Recursion",
    "3.2 Sorting a list",
    "How do I share a folder with people outside my organisation?",
    "In this lesson we derive the chain rule, then use it to train a small network by gradient descent.",
    "二叉树的遍历",
    "La fotosíntesis convierte la luz en energía química.",
    "مقدمة في الاحتمالات",
    "for (int i = 0; i < n; i++) total += a[i];",
]


class _Pooled(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, pooling: str) -> None:
        super().__init__()
        self.model, self.pooling = model, pooling

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        if self.pooling == "cls":
            return states[:, 0]
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def export(source: Source, folder: Path) -> dict[str, float]:
    """Writes the encoder into `folder`, in 8 bits where that keeps its vectors, and returns what was measured."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(source.folder)
    model = transformers.AutoModel.from_pretrained(
        source.folder, attn_implementation="eager", dtype=torch.float32, use_safetensors=True, trust_remote_code=False
    )
    positions = getattr(model.config, "max_position_embeddings", _LONGEST_WINDOW)
    window = source.window or min(tokenizer.model_max_length, positions, _LONGEST_WINDOW)
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)

    pooled = _Pooled(model, source.pooling).eval()
    probes = [text for text in _PROBES if len(tokenizer(text).input_ids) <= window]
    inputs = tokenizer(probes, padding=True, return_tensors="pt")
    with torch.no_grad():
        original = torch.nn.functional.normalize(pooled(inputs.input_ids, inputs.attention_mask)).numpy()

    for bits in (8, 32):
        graph = _trace(pooled, inputs.input_ids, inputs.attention_mask)
        graph.metadata_props["window"] = str(window)
        if bits == 8:
            quantise(graph)
        ir.save(graph, folder / GRAPH_FILE)
        cosine = _least_cosine(Encoder(folder).encode(probes), original)
        if cosine >= _LEAST_COSINE:
            return {"bits": bits, "least_cosine": cosine, "dimensions": original.shape[1], "window": window}
    raise EncoderError(f"The exported encoder differs from the original (cosine {cosine:.3f}), so it was not kept")


def _trace(pooled: _Pooled, tokens: torch.Tensor, mask: torch.Tensor) -> ir.Model:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            pooled,
            (tokens, mask),
            input_names=["tokens", "mask"],
            output_names=["vectors"],
            dynamic_shapes=[{0: "texts", 1: "length"}] * 2,
            opset_version=21,
            verbose=False,
        )
    assert program is not None
    return program.model


def _least_cosine(served: NDArray[np.float32], original: NDArray[np.float32]) -> float:
    return float((served * original).sum(axis=1).min())


def main(encoder: str, folder: Path) -> None:
    """Standard output carries only the reason for a failure; progress goes to standard error."""
    try:
        (folder / "metrics.json").write_text(json.dumps(export(fetch(encoder), folder)), encoding="utf-8")
    except EncoderError as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

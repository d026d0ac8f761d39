"""Exports a Hugging Face encoder to ONNX, and checks the served form against the original."""

import json
import sys
from pathlib import Path

import torch

from waypost_embedding.encoder import Encoder
from waypost_embedding.training.source import Source, read_source
from waypost_encoders.graph import padded
from waypost_encoders.training.export import export
from waypost_encoders.training.hub import load
from waypost_runtime.errors import ServiceError

_LEAST_COSINE = 0.995  # On a few probes, so that any text keeps 0.99.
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


def export_encoder(source: Source, folder: Path) -> dict[str, float]:
    """Writes the encoder into `folder`, in 8 bits where that keeps its vectors, and returns what was measured."""
    model, tokenizer, longest = load(source.folder, "eager")
    window = source.window or min(longest, _LONGEST_WINDOW)
    pooled = _Pooled(model, source.pooling).eval()
    probes = {text: tokens for text in _PROBES if len(tokens := tokenizer.encode(text).ids) <= window}
    with torch.no_grad():
        inputs = map(torch.from_numpy, padded(list(probes.values())))
        original = torch.nn.functional.normalize(pooled(*inputs)).numpy()

    def least_cosine() -> float:
        return float((Encoder(folder).encode(list(probes)) * original).sum(axis=1).min())

    precision, cosine = export(pooled, ["vectors"], tokenizer, window, folder, least_cosine, _LEAST_COSINE)
    return {"bits": precision.bits, "least_cosine": cosine, "dimensions": original.shape[1], "window": window}


def main(encoder: str, folder: Path) -> None:
    """Standard output carries only the reason for a failure; progress goes to standard error."""
    try:
        metrics = export_encoder(read_source(encoder), folder)
    except ServiceError as error:
        print(error)
        sys.exit(1)
    (folder / "metrics.json").write_text(json.dumps(metrics), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

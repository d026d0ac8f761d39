"""A tiny encoder for tests, which needs neither torch nor a download."""

from pathlib import Path

import numpy as np
import onnx
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry

DIMENSIONS = 32
WINDOW = 64

_GRAPH = f"""
<ir_version: 10, opset_import: ["": 21], metadata_props: ["window": "{WINDOW}"]>
mean_of_tokens (int64[texts, length] tokens, int64[texts, length] mask) => (float[texts, {DIMENSIONS}] vectors)
<int64[1] along_text = {{1}}, int64[1] last = {{2}}> {{
    weights = Unsqueeze(mask, last)
    real_weights = Cast<to = 1>(weights)
    states = Gather(table, tokens)
    kept = Mul(states, real_weights)
    sums = ReduceSum<keepdims = 0>(kept, along_text)
    counts = ReduceSum<keepdims = 0>(real_weights, along_text)
    vectors = Div(sums, counts)
}}
"""


def publish_tiny_encoder(home: Path, seed: int = 0) -> str:
    """Makes it the live `embedding` model and returns its version. Texts that share letter pairs get near vectors."""
    facts = ModelFacts(name="tiny", format_version=1)
    return Registry(home).publish("embedding", facts, lambda folder: _write(folder, seed)).version


def _write(folder: Path, seed: int) -> None:
    letters = "abcdefghijklmnopqrstuvwxyz"
    pairs = [(first, second) for first in letters for second in letters]
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, pairs)]
    tokenizer = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, pairs))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Whitespace(), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))

    model = onnx.parser.parse_model(_GRAPH)
    table = np.random.default_rng(seed).standard_normal((len(pieces), DIMENSIONS), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, folder / "encoder.onnx")

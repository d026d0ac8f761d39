"""Reads how an encoder's authors meant it to be used."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waypost_encoders.training.hub import fetch
from waypost_runtime.errors import invalid_argument

_SUPPORTED_MODULES = {"Transformer", "Pooling", "Normalize"}
_POOLINGS = {"mean_tokens": "mean", "mean": "mean", "cls_token": "cls", "cls": "cls"}


@dataclass(frozen=True)
class Source:
    folder: Path
    pooling: str  # "mean" over the tokens, or the first token, "cls"
    window: int | None  # the longest input that it was tuned on, where that is stated


def read_source(encoder: str) -> Source:
    """`encoder` is a folder or a name on the hub."""
    folder = fetch(encoder, "WAYPOST_EMBEDDING_ENCODER")
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _read(folder / "modules.json")}
    if unsupported := modules.keys() - _SUPPORTED_MODULES:
        raise invalid_argument(f"{encoder} has layers that cannot be exported: {', '.join(sorted(unsupported))}")
    pooling = _pooling(encoder, _read(folder / modules["Pooling"] / "config.json")) if "Pooling" in modules else "mean"
    return Source(folder, pooling, _read(folder / "sentence_bert_config.json").get("max_seq_length"))


def _pooling(encoder: str, config: dict[str, Any]) -> str:
    # sentence-transformers has written this both as one name and as a flag for each mode.
    flagged = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    mode = str(config.get("pooling_mode") or " and ".join(flagged))
    if mode not in _POOLINGS:
        raise invalid_argument(f"{encoder} pools by {mode}; only the mean and the first token are supported")
    return _POOLINGS[mode]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}

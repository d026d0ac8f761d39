"""Fetches a Hugging Face encoder and reads how its authors meant it to be used."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub.errors import HFValidationError

_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_SUPPORTED_MODULES = {"Transformer", "Pooling", "Normalize"}
_POOLINGS = {"mean_tokens": "mean", "mean": "mean", "cls_token": "cls", "cls": "cls"}


class EncoderError(Exception):
    pass


@dataclass(frozen=True)
class Source:
    folder: Path
    pooling: str  # "mean" over the tokens, or the first token, "cls"
    window: int | None  # the longest input that it was tuned on, where that is stated


def fetch(encoder: str) -> Source:
    """`encoder` is a folder or a name on the hub."""
    folder = Path(encoder) if Path(encoder).is_dir() else _download(encoder)
    if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
        raise EncoderError(f"{encoder} is not an encoder: it needs config.json and weights as model.safetensors")
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _read(folder / "modules.json")}
    if unsupported := modules.keys() - _SUPPORTED_MODULES:
        raise EncoderError(f"{encoder} has layers that cannot be exported: {', '.join(sorted(unsupported))}")
    pooling = _pooling(encoder, _read(folder / modules["Pooling"] / "config.json")) if "Pooling" in modules else "mean"
    return Source(folder, pooling, _read(folder / "sentence_bert_config.json").get("max_seq_length"))


def _download(name: str) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES))
    except HFValidationError as error:
        raise EncoderError(f"The encoder {name} is neither a folder nor a name on the Hugging Face hub") from error
    except (OSError, httpx2.HTTPError) as error:
        raise EncoderError(
            f"Could not download the encoder {name} from the Hugging Face hub ({str(error).splitlines()[0]}). "
            "Check the name and the connection, or set WAYPOST_EMBEDDING_ENCODER to a folder that holds a copy."
        ) from error


def _pooling(encoder: str, config: dict[str, Any]) -> str:
    # sentence-transformers has written this both as one name and as a flag for each mode.
    flagged = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    mode = str(config.get("pooling_mode") or " and ".join(flagged))
    if mode not in _POOLINGS:
        raise EncoderError(f"{encoder} pools by {mode}; only the mean and the first token are supported")
    return _POOLINGS[mode]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}

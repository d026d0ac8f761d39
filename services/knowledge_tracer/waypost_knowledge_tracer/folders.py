"""Dataclasses as model folders: their structure in JSON, their arrays in safetensors, and a file for each graph."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from safetensors.numpy import load_file, save

from waypost_knowledge_tracer.graphs import Graph, Trees

Value = TypeVar("Value")


def write_value(folder: Path, name: str, value: object) -> None:
    arrays: dict[str, Any] = {}
    files: list[Path] = []

    def set_aside(part: Any) -> str:
        if isinstance(part, Graph | Trees):
            files.append(folder / f"{name}-{len(files) + 1}{part.suffix}")
            files[-1].write_bytes(part.serialized)
            return files[-1].name
        arrays[key := str(len(arrays))] = np.ascontiguousarray(part)
        return key

    (folder / f"{name}.json").write_bytes(msgspec.json.encode(value, enc_hook=set_aside))
    (folder / f"{name}.safetensors").write_bytes(save(arrays))


def read_value(folder: Path, name: str, kind: type[Value]) -> Value:
    arrays = load_file(folder / f"{name}.safetensors")

    def fetch(wanted: Any, key: str) -> Any:
        return wanted((folder / key).read_bytes()) if wanted in (Graph, Trees) else arrays[key]

    return msgspec.json.decode((folder / f"{name}.json").read_bytes(), type=kind, dec_hook=fetch)

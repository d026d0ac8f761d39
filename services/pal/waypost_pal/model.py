"""A trained recommender in its served form: two ONNX graphs and arrays of counts. It holds nothing on any learner."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save

from waypost_pal.counts import Counts
from waypost_pal.features import SHORTLIST, Evidence, Features, features
from waypost_pal.histories import Flags, Floats, Histories
from waypost_pal.pairs import PairTable
from waypost_pal.ranking import Ranking
from waypost_pal.syllabus import Syllabus
from waypost_pal.tokens import tokenize

FAMILY = "pal"
FORMAT_VERSION = 1


class Graph:
    """An ONNX graph with one output. It runs on the caller's thread: waking others takes longer than one learner."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])

    def run(self, **inputs: Any) -> Floats:
        output: Floats = self._session.run(None, inputs)[0]
        return output


@dataclass(frozen=True)
class Transformer:
    graph: Graph
    window: int
    video_count: int

    def logits(self, histories: Histories) -> Floats:
        """[histories, videos]: PAL's guess at a [MASK] appended to each history."""
        tokens, pauses, last = tokenize(histories, self.window, self.video_count)
        return self.graph.run(tokens=tokens, pauses=pauses, last=last)


def rank_shortlist(ranker: Graph, shortlist: Features, top: int) -> Ranking:
    scores = ranker.run(of_videos=shortlist.of_videos, of_history=shortlist.of_history)
    scores = np.where(shortlist.open, scores, -1e4)
    return Ranking.of(shortlist.videos, np.exp(scores - scores.max(1, keepdims=True)), shortlist.open, top)


@dataclass(frozen=True)
class Model:
    video_ids: list[str]
    counts: Counts
    text_vectors: Floats
    ranker: Graph
    pal: Transformer | None

    def rank(self, histories: Histories, syllabus: Syllabus, allowed: Flags, top: int) -> Ranking:
        evidence = Evidence(self.counts, self.text_vectors, syllabus)
        logits = self.pal.logits(histories) if self.pal else None
        return rank_shortlist(self.ranker, features(histories, evidence, logits, allowed, max(top, SHORTLIST)), top)

    def save(self, folder: Path) -> None:
        arrays = {"text_vectors": self.text_vectors}
        for name, value in vars(self.counts).items():
            is_table = isinstance(value, PairTable)
            arrays |= {f"{name}.keys": value.keys, f"{name}.values": value.values} if is_table else {name: value}
        (folder / "arrays.safetensors").write_bytes(save({name: np.ascontiguousarray(a) for name, a in arrays.items()}))
        (folder / "ranker.onnx").write_bytes(self.ranker.serialized)
        if self.pal:
            (folder / "pal.onnx").write_bytes(self.pal.graph.serialized)
        inputs = {"video_ids": self.video_ids, "window": self.pal.window if self.pal else None}
        (folder / "inputs.json").write_text(json.dumps(inputs), encoding="ascii")

    @classmethod
    def load(cls, folder: Path) -> Self:
        inputs = json.loads((folder / "inputs.json").read_bytes())
        video_ids, window = inputs["video_ids"], inputs["window"]
        arrays: dict[str, Any] = load_file(folder / "arrays.safetensors")
        for name in [name.removesuffix(".keys") for name in arrays if name.endswith(".keys")]:
            arrays[name] = PairTable(arrays[f"{name}.keys"], arrays[f"{name}.values"])
        counts = Counts(**{field.name: arrays[field.name] for field in fields(Counts)})
        pal = Transformer(Graph((folder / "pal.onnx").read_bytes()), window, len(video_ids)) if window else None
        return cls(video_ids, counts, arrays["text_vectors"], Graph((folder / "ranker.onnx").read_bytes()), pal)

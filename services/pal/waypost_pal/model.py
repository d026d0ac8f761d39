"""A trained recommender in its served form: ONNX graphs and arrays of counts. It holds nothing on any learner."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from waypost_pal.content import Projection
from waypost_pal.counts import Counts
from waypost_pal.features import SHORTLIST, Evidence, Features, features
from waypost_pal.graphs import LocalGraph
from waypost_pal.histories import Flags, Floats, Histories
from waypost_pal.library import Library
from waypost_pal.newcomers import Placer
from waypost_pal.pairs import PairTable
from waypost_pal.ranking import Ranking
from waypost_pal.reruns import Reruns
from waypost_pal.syllabus import Syllabus
from waypost_pal.tokens import FIRST_VIDEO
from waypost_pal.transformer import Transformer

FAMILY = "pal"
FORMAT_VERSION = 1
NEXT_GRAPH, ENCODER_GRAPH = "pal_next", "pal_encoder"
RANKED_TOPICS = 32


def rank_shortlist(ranker: LocalGraph, shortlist: Features, top: int) -> Ranking:
    [scores] = ranker.run(of_videos=shortlist.of_videos, of_history=shortlist.of_history)
    scores = np.where(shortlist.open, scores, -1e4)
    return Ranking.of(shortlist.videos, np.exp(scores - scores.max(1, keepdims=True)), shortlist.open, top)


def evidence_of(counts: Counts, topics: Floats, syllabus: Syllabus, new: Flags, reruns: Reruns) -> Evidence:
    return Evidence(
        counts, np.pad(topics[:, :RANKED_TOPICS], ((0, 1), (0, 0))), syllabus, np.append(new, False), reruns
    )


def with_newcomers(pal: Transformer, placer: Placer, evidence: Evidence, topics: Floats) -> Transformer:
    """With a row for each video that the evidence calls new, or a copy."""
    new, originals = evidence.new[:-1], evidence.reruns.originals[:-1]
    if not new.any() and not evidence.reruns.copies:
        return pal
    table = np.pad(pal.table, ((0, len(new) - len(pal.videos)), (0, 0)))
    rows, watched = table[FIRST_VIDEO:], evidence.counts.viewers[evidence.counts.counted(np.arange(len(new)))] > 0
    rows[new] = placer.rows(np.flatnonzero(new), rows, watched & ~new, topics, evidence.syllabus)
    rows[:] = rows[originals]
    return replace(pal, table=table)


@dataclass(frozen=True)
class Fitted:
    """A model, fitted to one state of the catalogue."""

    evidence: Evidence
    ranker: LocalGraph
    pal: Transformer | None

    def rank(self, histories: Histories, allowed: Flags, top: int) -> Ranking:
        guess = self.pal.guess(histories) if self.pal else None
        return rank_shortlist(self.ranker, features(histories, self.evidence, guess, allowed, max(top, SHORTLIST)), top)


@dataclass(frozen=True)
class Model:
    video_ids: list[str]
    counts: Counts
    encoder_version: str  # empty if no video had content
    projection: Projection
    topics: Floats
    ranker: LocalGraph
    pal: Transformer | None = None
    placer: Placer | None = None

    def fitted(self, library: Library, new_topics: Floats | None = None) -> Fitted:
        """The library numbers the model's videos first. `new_topics` are the others', where those are known."""
        trained = len(self.video_ids)
        new = np.arange(len(library.ids)) >= trained
        topics = np.pad(self.topics, ((0, int(new.sum())), (0, 0)))
        if new_topics is not None:
            topics[new] = new_topics
        originals = library.numbers(library.catalog_videos[each].original_id for each in library.ids[trained:])
        inherits = (originals >= 0) & (originals < trained)
        reruns = Reruns.of(library.syllabus.courses, np.flatnonzero(inherits) + trained, originals[inherits])
        new[trained:] &= ~inherits
        evidence = evidence_of(self.counts, topics, library.syllabus, new, reruns)
        pal = with_newcomers(self.pal, self.placer, evidence, topics) if self.pal and self.placer else None
        return Fitted(evidence, self.ranker, pal)

    def save(self, folder: Path) -> None:
        arrays = {"topics": self.topics, **vars(self.projection)}
        for field in fields(Counts):
            name, value = field.name, getattr(self.counts, field.name)
            is_table = isinstance(value, PairTable)
            arrays |= {f"{name}.keys": value.keys, f"{name}.values": value.values} if is_table else {name: value}
        graphs: dict[str, Any] = {"ranker": self.ranker}
        if self.pal:
            arrays |= {"table": self.pal.table, **vars(self.placer)}
            graphs |= {NEXT_GRAPH: self.pal.next_graph, ENCODER_GRAPH: self.pal.encoder_graph}
        save_file({name: np.ascontiguousarray(each) for name, each in arrays.items()}, folder / "arrays.safetensors")
        for name, graph in graphs.items():
            (folder / f"{name}.onnx").write_bytes(graph.serialized)
        window = self.pal.window if self.pal else None
        inputs = {"video_ids": self.video_ids, "window": window, "encoder_version": self.encoder_version}
        (folder / "inputs.json").write_text(json.dumps(inputs), encoding="ascii")

    @classmethod
    def load(cls, folder: Path) -> Self:
        inputs = json.loads((folder / "inputs.json").read_bytes())
        arrays: dict[str, Any] = load_file(folder / "arrays.safetensors")
        for name in [name.removesuffix(".keys") for name in arrays if name.endswith(".keys")]:
            arrays[name] = PairTable(arrays[f"{name}.keys"], arrays[f"{name}.values"])

        def part(kind: Any) -> Any:
            return kind(**{field.name: arrays[field.name] for field in fields(kind)})

        def graph(name: str) -> LocalGraph:
            return LocalGraph((folder / f"{name}.onnx").read_bytes())

        video_ids, window = inputs["video_ids"], inputs["window"]
        model = cls(
            video_ids, part(Counts), inputs["encoder_version"], part(Projection), arrays["topics"], graph("ranker")
        )
        if not window:
            return model
        pal = Transformer(graph(NEXT_GRAPH), graph(ENCODER_GRAPH), window, arrays["table"], len(video_ids))
        return replace(model, pal=pal, placer=part(Placer))

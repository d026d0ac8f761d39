"""Keeps each model version's recommender in step with promotions and with the catalogue."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

import grpc
import numpy as np
from cachetools import LRUCache, TTLCache

from waypost.catalog.v1.catalog_pb2 import GetVideoRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import ListUnmatchedVideosRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_pal.access import Gates
from waypost_pal.content import TextEncoder, combined
from waypost_pal.histories import Floats
from waypost_pal.library import Library
from waypost_pal.model import ENCODER_GRAPH, FAMILY, FORMAT_VERSION, NEXT_GRAPH, Model
from waypost_pal.recommender import Recommender
from waypost_pal.settings import PalSettings
from waypost_pal.transformer import Transformer
from waypost_registry.loaded import LoadedModels
from waypost_registry.manifest import Manifest
from waypost_registry.registry import Registry
from waypost_runtime.deadlines import time_left

_UNTRAINED_SECONDS = 10  # how long an untrained system keeps its list of the videos that only events name
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Loaded:
    version: str
    model: Model
    remote: Transformer | None
    new_topics: dict[str, tuple[Video, Floats]] = field(default_factory=dict)  # beside the entry that they are for

    def recommender(self, gates: Gates, new_topics: Floats | None = None) -> Recommender:
        fitted = self.model.fitted(gates.library, new_topics)
        return Recommender(self.version, gates, self.model.counts.appeal_to_newcomers(), fitted, self.remote)


@dataclass(frozen=True)
class _Built:
    """New videos go by their place in the syllabus alone until their text is encoded."""

    cursor: str
    at_once: Recommender
    with_texts: Future[Recommender | None] | None = None

    @property
    def best(self) -> Recommender:
        return (self.with_texts.result() if self.with_texts and self.with_texts.done() else None) or self.at_once


class Recommenders:
    def __init__(self, channel: grpc.Channel, registry: Registry, settings: PalSettings) -> None:
        self.catalog = CatalogMirror(channel, only_videos=True)
        self._channel, self._triton = channel, None
        if settings.triton:
            from waypost_pal.triton.client import Triton

            self._triton = Triton(settings.triton, settings.triton_seconds)
        self._models = LoadedModels(registry, FAMILY, FORMAT_VERSION, self._load)
        self._trained: LRUCache[str, _Built] = LRUCache(4)
        self._untrained: TTLCache[str, _Built] = TTLCache(1, _UNTRAINED_SECONDS)
        self._lock = threading.Lock()
        self._reader = ThreadPoolExecutor(1, "new-videos")

    def current(self, model_version: str = "") -> Recommender:
        loaded = self._models.get(model_version)
        self.catalog.refresh()
        built, version = (self._trained, loaded.version) if loaded else (self._untrained, "")
        with self._lock:
            cursor = self.catalog.cursor  # Read before the videos, so that they are at least as new.
            held = built.get(version)
            if held and held.cursor == cursor:
                return held.best
            if held and held.with_texts:
                held.with_texts.cancel()
            held = built[version] = self._build(cursor, loaded) if loaded else _Built(cursor, self._without_model())
        if held.with_texts:
            left = time_left(None)
            wait([held.with_texts], left and left / 4)
        return held.at_once if held.with_texts and held.with_texts.cancelled() else held.best

    def warm_up(self) -> None:
        """Loads the live model. The catalogue may be on a server that has not started yet."""
        self._models.get()

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def _load(self, folder: Path, manifest: Manifest) -> _Loaded:
        model, remote = Model.load(folder), None
        if self._triton and model.pal:
            next_graph, encoder_graph = (
                self._triton.graph(manifest.version, name, (folder / f"{name}.onnx").read_bytes(), model.pal.window + 1)
                for name in (NEXT_GRAPH, ENCODER_GRAPH)
            )
            remote = replace(model.pal, next_graph=next_graph, encoder_graph=encoder_graph)
        return _Loaded(manifest.version, model, remote)

    def _build(self, cursor: str, loaded: _Loaded) -> _Built:
        gates = Gates(Library(loaded.model.video_ids, self.catalog))
        has_texts = loaded.model.encoder_version and len(gates.library.ids) > len(loaded.model.video_ids)
        with_texts = self._reader.submit(self._with_texts, loaded, gates) if has_texts else None
        return _Built(cursor, loaded.recommender(gates), with_texts)

    def _with_texts(self, loaded: _Loaded, gates: Gates) -> Recommender | None:
        library, model, held = gates.library, loaded.model, loaded.new_topics
        new = [library.catalog_videos[video_id] for video_id in library.ids[len(model.video_ids) :]]
        changed = [video for video in new if held.get(video.video_id, [None])[0] is not video]
        catalog, encoder = CatalogServiceStub(self._channel), TextEncoder(self._channel, model.encoder_version)
        try:
            whole = [catalog.GetVideo(GetVideoRequest(video_id=video.video_id)).video for video in changed]
            vectors = combined(len(whole), encoder.text_vectors(whole), encoder.concept_vectors(whole))
        except grpc.RpcError as error:
            _log.warning("new videos are ranked without their text: %s", error.details())
            return None
        held |= {
            video.video_id: (video, row) for video, row in zip(changed, model.projection.topics(vectors), strict=True)
        }
        return loaded.recommender(gates, np.array([held[video.video_id][1] for video in new]))

    def _without_model(self) -> Recommender:
        # Without a catalogue, the events are all that says which videos there are.
        log = LogIngestServiceStub(self._channel)
        watched = [] if self.catalog.videos else log.ListUnmatchedVideos(ListUnmatchedVideosRequest()).videos
        gates = Gates(Library([video.video_id for video in watched], self.catalog))
        return Recommender("", gates, np.array([video.learners for video in watched]), None)

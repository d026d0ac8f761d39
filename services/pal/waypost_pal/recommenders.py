"""Keeps each model version's recommender in step with promotions and with the catalogue."""

import threading

import grpc
import numpy as np
from cachetools import LRUCache, TTLCache

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import ListUnmatchedVideosRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_pal.library import Library
from waypost_pal.model import FAMILY, FORMAT_VERSION, Model
from waypost_pal.recommender import Recommender
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry

_UNTRAINED_SECONDS = 10  # how long an untrained system keeps its list of the videos that only events name


class Recommenders:
    def __init__(self, channel: grpc.Channel, registry: Registry) -> None:
        self.catalog = CatalogMirror(channel)
        self._log = LogIngestServiceStub(channel)
        self._models = LoadedModels(
            registry, FAMILY, FORMAT_VERSION, lambda folder, manifest: (manifest.version, Model.load(folder))
        )
        self._trained: LRUCache[str, tuple[str, Recommender]] = LRUCache(4)
        self._untrained: TTLCache[str, tuple[str, Recommender]] = TTLCache(1, _UNTRAINED_SECONDS)
        self._lock = threading.Lock()

    def current(self, model_version: str = "") -> Recommender:
        version, model = self._models.get(model_version) or ("", None)
        self.catalog.refresh()
        built = self._trained if model else self._untrained
        with self._lock:
            cursor = self.catalog.cursor  # Read before the videos, so that they are at least as new.
            held = built.get(version)
            if held is None or held[0] != cursor:
                held = built[version] = cursor, self._build(version, model)
            return held[1]

    def warm_up(self) -> None:
        """Loads the live model. The catalogue may be on a server that has not started yet."""
        self._models.get()

    def _build(self, version: str, model: Model | None) -> Recommender:
        if model:
            video_ids, popularity = model.video_ids, model.counts.appeal_to_newcomers()
        else:
            # Without a catalogue, the events are all that says which videos there are.
            watched = [] if self.catalog.videos else self._log.ListUnmatchedVideos(ListUnmatchedVideosRequest()).videos
            video_ids, popularity = [video.video_id for video in watched], np.array([v.learners for v in watched])
        library = Library(video_ids, self.catalog.videos, self.catalog.deleted_video_ids)
        return Recommender(version, model, library, popularity)

import threading
from pathlib import Path

import grpc
import numpy as np
from numpy.typing import NDArray

from waypost.embedding.v1 import embedding_pb2 as pb
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceServicer, add_EmbeddingServiceServicer_to_server
from waypost_embedding.cache import VectorCache, VectorStore
from waypost_embedding.encoder import Encoder
from waypost_embedding.settings import FAMILY, FORMAT_VERSION, EmbeddingSettings
from waypost_registry.loaded import LoadedModels
from waypost_registry.manifest import Manifest
from waypost_registry.registry import Registry
from waypost_runtime.deadlines import check_time_left
from waypost_runtime.errors import check_limit, failed_precondition
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_storage.database import Database

MAX_TEXTS = 4096
MAX_CHARACTERS = 8_000_000


class _Model:
    """Loads its weights only when a text is in no cache."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.version = manifest.version
        # Unlike the version's number, this is the same in every home that shares the database.
        self.identity = " ".join(manifest.checksums.values())
        self._folder = folder
        self._encoder: Encoder | None = None
        self._loading = threading.Lock()

    def encoder(self) -> Encoder:
        with self._loading:
            self._encoder = self._encoder or Encoder(self._folder)
            return self._encoder


class EmbeddingServicer(EmbeddingServiceServicer):
    def __init__(self, models: LoadedModels[_Model], cache: VectorCache) -> None:
        self._models = models
        self._cache = cache

    def Embed(self, request: pb.EmbedRequest, context: grpc.ServicerContext) -> pb.EmbedResponse:
        check_limit(len(request.texts), MAX_TEXTS, "texts")
        texts = list(request.texts)
        check_limit(sum(map(len, texts)), MAX_CHARACTERS, "characters")
        if not (model := self._models.get(request.model_version)):
            raise failed_precondition("no encoder is published; run `waypost encoder publish`")

        def encode(unknown: list[str]) -> NDArray[np.float32]:
            limit = request.max_tokens or None
            return model.encoder().encode(unknown, limit, lambda: check_time_left(context.time_remaining()))

        response = pb.EmbedResponse(model_version=model.version)
        for vector in self._cache.vectors(f"{model.identity} {request.max_tokens}", texts, encode, request.store):
            response.vectors.add().values.extend(vector.tolist())
        return response


def build(node: Node) -> Service:
    settings = EmbeddingSettings()
    database = Database.of_service(node, "embedding", settings.database_url, Path(__file__).parent / "migrations")
    models = LoadedModels(Registry(node.home), FAMILY, FORMAT_VERSION, _Model)
    cache = VectorCache(settings.cached_vectors, VectorStore(database, settings.stored_vectors))
    return Service(
        EmbeddingServicer(models, cache),
        add_EmbeddingServiceServicer_to_server,
        warm_up=lambda: (model := models.get()) and model.encoder(),
        close=database.close,
    )

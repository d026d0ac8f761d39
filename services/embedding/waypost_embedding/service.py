from functools import partial
from pathlib import Path

import grpc

from waypost.embedding.v1 import embedding_pb2 as pb
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceServicer, add_EmbeddingServiceServicer_to_server
from waypost_embedding.cache import VectorCache
from waypost_embedding.encoder import FAMILY, FORMAT_VERSION, Encoder
from waypost_embedding.settings import EmbeddingSettings
from waypost_registry.loaded import LoadedModels
from waypost_registry.manifest import Manifest
from waypost_registry.registry import Registry
from waypost_runtime.deadlines import check_time_left
from waypost_runtime.errors import check_limit, failed_precondition
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

MAX_TEXTS = 4096
MAX_CHARACTERS = 8_000_000


class EmbeddingServicer(EmbeddingServiceServicer):
    def __init__(self, encoders: LoadedModels[tuple[str, Encoder]], cache: VectorCache) -> None:
        self._encoders = encoders
        self._cache = cache

    def Embed(self, request: pb.EmbedRequest, context: grpc.ServicerContext) -> pb.EmbedResponse:
        check_limit(len(request.texts), MAX_TEXTS, "texts")
        texts = list(request.texts)
        check_limit(sum(map(len, texts)), MAX_CHARACTERS, "characters")
        if not (loaded := self._encoders.get(request.model_version)):
            raise failed_precondition("no encoder is published; run `waypost encoder publish`")
        version, encoder = loaded
        encode = partial(
            encoder.encode,
            max_tokens=request.max_tokens or None,
            checkpoint=lambda: check_time_left(context.time_remaining()),
        )
        vectors = self._cache.vectors(f"{version} {request.max_tokens}", texts, encode)
        return pb.EmbedResponse(
            vectors=[pb.Vector(values=vector.tolist()) for vector in vectors], model_version=version
        )


def _load(folder: Path, manifest: Manifest) -> tuple[str, Encoder]:
    return manifest.version, Encoder(folder)


def build(node: Node) -> Service:
    encoders = LoadedModels(Registry(node.home), FAMILY, FORMAT_VERSION, _load)
    servicer = EmbeddingServicer(encoders, VectorCache(EmbeddingSettings().cached_vectors))
    return Service(servicer, add_EmbeddingServiceServicer_to_server, warm_up=encoders.get)

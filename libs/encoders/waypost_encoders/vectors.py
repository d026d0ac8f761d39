"""Calls the embedding service. Services that describe an item by the same text share its stored vector."""

from collections.abc import Sequence
from typing import NamedTuple

import grpc
import numpy as np
from numpy.typing import NDArray

from waypost.catalog.v1.catalog_pb2 import Question, Video
from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost_encoders.batches import in_batches

_TEXTS_A_CALL = 2048
_CHARACTERS_A_CALL = 1_000_000
# A video's title and opening tell its topic; reading on costs time for little.
VIDEO_TOKENS = 32
_VIDEO_CHARACTERS = 1000
# A question or a post is read this far: one window of the default encoder.
QUESTION_TOKENS = 126
QUESTION_CHARACTERS = 2000


class Vectors(NamedTuple):
    values: NDArray[np.float32]  # [texts, dimensions]; each of length 1, or 0 for a blank text
    model_version: str


def embed(
    channel: grpc.Channel, texts: Sequence[str], *, store: bool = False, max_tokens: int = 0, model_version: str = ""
) -> Vectors:
    """Any number of texts. `store` keeps their vectors on disk: it is for course content, never for learners' words."""
    stub, rows = EmbeddingServiceStub(channel), []
    # At least one call, so that even no texts bring the model's version.
    for part in list(in_batches(texts, len, _CHARACTERS_A_CALL, _TEXTS_A_CALL)) or [[]]:
        request = EmbedRequest(texts=part, model_version=model_version, max_tokens=max_tokens, store=store)
        response = stub.Embed(request, timeout=None)  # The first call may download the encoder.
        model_version = response.model_version
        rows += [np.array(vector.values, np.float32) for vector in response.vectors]
    return Vectors(np.stack(rows) if rows else np.zeros((0, 0), np.float32), model_version)


def embed_videos(channel: grpc.Channel, videos: Sequence[Video], model_version: str = "") -> Vectors:
    texts = [video_text(video) for video in videos]
    return embed(channel, texts, store=True, max_tokens=VIDEO_TOKENS, model_version=model_version)


def video_text(video: Video) -> str:
    spoken = " ".join(video.subtitles[0].texts[:100]) if video.subtitles else ""
    parts = [video.title, video.text[:_VIDEO_CHARACTERS], spoken]
    return ". ".join(filter(None, parts))[:_VIDEO_CHARACTERS]


def question_text(question: Question) -> str:
    return " ".join(filter(None, [question.text, *question.options]))

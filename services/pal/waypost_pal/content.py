"""What videos are about: the encoder's vectors of their text and concepts, shrunk to PAL's width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Video
from waypost_encoders.vectors import VIDEO_TOKENS, embed, video_text
from waypost_pal.histories import Floats

_CONCEPTS = 16


class TextEncoder:
    """Keeps to one version of the encoder: the given one, or the one that is live at its first call."""

    def __init__(self, channel: grpc.Channel, version: str = "") -> None:
        self.version, self._channel = version, channel

    def text_vectors(self, videos: Sequence[Video]) -> Floats:
        """[videos, any]; zeros for a video without text, and no columns if none has any."""
        return self._embed([video_text(video) for video in videos])

    def concept_vectors(self, videos: Sequence[Video]) -> Floats:
        """Like `text_vectors`, for the sum of each video's concepts: its teacher's, or else the enricher's."""
        lists = [(video.concepts or [link.concept for link in video.annotations.links])[:_CONCEPTS] for video in videos]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(name for each in lists for name in each))}
        concepts = self._embed(list(numbers))
        sums = np.zeros((len(videos), concepts.shape[1]), np.float32)
        for row, names in zip(sums, lists, strict=True):
            concepts[[numbers[name] for name in names]].sum(0, out=row)
        return of_unit_length(sums)

    def _embed(self, texts: Sequence[str]) -> Floats:
        if not any(texts):  # No encoder need be downloaded.
            return np.zeros((len(texts), 0), np.float32)
        vectors, self.version = embed(
            self._channel, texts, store=True, max_tokens=VIDEO_TOKENS, model_version=self.version
        )
        return vectors


def of_unit_length(vectors: Floats) -> Floats:
    """Zeros stay zeros."""
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-4)
    return unit


def combined(video_count: int, *kinds: Floats) -> Floats:
    """One vector for each video from its vectors of several kinds, of which some may have no columns."""
    present = [vectors for vectors in kinds if vectors.shape[1]]
    return of_unit_length(sum(present[1:], present[0])) if present else np.zeros((video_count, 0), np.float32)


@dataclass(frozen=True)
class Projection:
    """Onto the directions in which a catalogue's videos differ most."""

    mean: Floats  # [encoder's width]
    directions: Floats  # [encoder's width, topics]

    @classmethod
    def of(cls, vectors: Floats, width: int) -> Self:
        described = vectors[vectors.any(1)]
        mean, directions = np.zeros(vectors.shape[1], np.float32), np.zeros((vectors.shape[1], width), np.float32)
        if len(described) > 1:
            mean = described.mean(0)
            described -= mean
            strongest = np.linalg.eigh(described.T @ described).eigenvectors[:, ::-1][:, :width]
            directions[:, : strongest.shape[1]] = strongest
        return cls(mean, directions)

    def topics(self, vectors: Floats) -> Floats:
        """[videos, topics], of unit length; zeros for a video without content."""
        if vectors.shape[1] != len(self.mean):
            return np.zeros((len(vectors), self.directions.shape[1]), np.float32)
        return of_unit_length((vectors @ self.directions - self.mean @ self.directions) * vectors.any(1, keepdims=True))

"""What training reads from the other services."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Video
from waypost.catalog_mirror import CatalogMirror
from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost_pal.histories import Floats, Histories
from waypost_pal.library import Library
from waypost_pal.viewings import Viewings, export
from waypost_runtime.errors import failed_precondition

FEWEST_LEARNERS = 5
_TEXTS_A_CALL = 1024
_TOKENS = 32  # a video's title and first concepts or words tell its topic; the rest costs time for little
_CHARACTERS = 1000  # more than those tokens can span


@dataclass(frozen=True)
class Corpus:
    histories: Histories
    library: Library
    vectors: Floats  # [videos, any]: the encoder's; zeros for a video without text

    @property
    def end(self) -> datetime | None:
        newest = np.fmax.reduce(self.histories.times)
        return None if np.isnan(newest) else datetime.fromtimestamp(newest, UTC)


def read_corpus(channel: grpc.Channel, until: datetime | None = None) -> Corpus:
    request = ExportRequest(exclude_staff=True)
    if until:
        request.until_time.FromDatetime(until)
    viewings = Viewings.joined(list(export(channel, request)))
    catalog = CatalogMirror(channel, with_text=True)
    catalog.refresh()
    library = Library(dict.fromkeys([*catalog.videos, *viewings.video_ids]), catalog.videos, catalog.deleted_video_ids)
    histories = viewings.histories(library.numbers)
    check_enough(histories, "two")
    texts = [_text(catalog.videos.get(video_id, Video())) for video_id in library.ids]
    return Corpus(histories, library, _embed(channel, texts))


def check_enough(histories: Histories, videos_each: str) -> None:
    if (learners := len(histories.before_last(1))) < FEWEST_LEARNERS:
        raise failed_precondition(
            f"pal needs at least {FEWEST_LEARNERS} learners, not counting staff, who have each watched {videos_each} "
            f"different videos; it found {learners}. `waypost import` stores views."
        )


def _text(video: Video) -> str:
    return ". ".join(filter(None, [video.title, ", ".join(video.concepts), video.text[:_CHARACTERS]]))[:_CHARACTERS]


def _embed(channel: grpc.Channel, texts: Sequence[str]) -> Floats:
    if not any(texts):  # No encoder need be downloaded.
        return np.zeros((len(texts), 0), np.float32)
    embedding, version, parts = EmbeddingServiceStub(channel), "", []
    for start in range(0, len(texts), _TEXTS_A_CALL):
        request = EmbedRequest(texts=texts[start : start + _TEXTS_A_CALL], model_version=version, max_tokens=_TOKENS)
        response = embedding.Embed(request, timeout=None)  # The first call may download the encoder.
        version = response.model_version
        parts.append(np.array([vector.values[:] for vector in response.vectors], np.float32))
    return np.concatenate(parts)

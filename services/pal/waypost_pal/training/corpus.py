"""What training reads from the other services."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Video
from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost_pal.content import TextEncoder
from waypost_pal.histories import Floats, Histories
from waypost_pal.library import Library
from waypost_pal.viewings import Viewings, export
from waypost_runtime.errors import failed_precondition

FEWEST_LEARNERS = 5


@dataclass(frozen=True)
class Corpus:
    histories: Histories
    library: Library
    learner_ids: Sequence[str]
    text_vectors: Floats  # [videos, any]: the encoder's; zeros for a video without text
    concept_vectors: Floats
    encoder_version: str

    @property
    def end(self) -> datetime | None:
        newest = np.fmax.reduce(self.histories.times)
        return None if np.isnan(newest) else datetime.fromtimestamp(newest, UTC)


def read_corpus(channel: grpc.Channel, until: datetime | None = None) -> Corpus:
    request = ExportRequest(exclude_staff=True)
    if until:
        request.until_time.FromDatetime(until)
    viewings = Viewings.joined(list(export(channel, request)))
    catalog = CatalogMirror(channel, with_text=True, only_videos=True)
    catalog.refresh()
    library = Library(dict.fromkeys([*catalog.videos, *viewings.video_ids]), catalog)
    histories = viewings.histories(library.numbers)
    check_enough(histories, "two")
    videos, encoder = [catalog.videos.get(video_id, Video()) for video_id in library.ids], TextEncoder(channel)
    vectors = encoder.text_vectors(videos), encoder.concept_vectors(videos)
    return Corpus(histories, library, viewings.learner_ids, *vectors, encoder.version)


def check_enough(histories: Histories, videos_each: str) -> None:
    if (learners := len(histories.before_last(1))) < FEWEST_LEARNERS:
        raise failed_precondition(
            f"pal needs at least {FEWEST_LEARNERS} learners, not counting staff, who have each watched {videos_each} "
            f"different videos; it found {learners}. `waypost import` stores views."
        )

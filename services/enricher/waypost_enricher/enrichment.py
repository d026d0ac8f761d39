"""Writes fresh annotations, a batch at a time: first the videos', then the questions', which build on them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import grpc

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.concept_extractor.v1.concept_extractor_pb2 import Concept, ExtractRequest
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import ConceptExtractorServiceStub
from waypost_encoders.batches import in_batches
from waypost_encoders.concepts import extract, link, question_target, video_document
from waypost_encoders.vectors import QUESTION_TOKENS, embed, embed_videos
from waypost_enricher.ledger import Ledger, QuestionEntry, Versions, VideoEntry

# Each is a few seconds of work, which is all that an interruption loses.
_BATCH_ITEMS, _BATCH_BYTES = 256, 200_000
# These keep an annotation within the catalogue's limit.
_MOST_CONCEPTS, _MOST_TIMES = 500, 100

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    videos_done: int = 0
    videos_waiting: int = 0
    questions_done: int = 0
    questions_waiting: int = 0


class Enricher:
    """Threads that work at once take turns, and none repeats another's batch."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel
        self._catalog = CatalogServiceStub(channel)
        self._ledger = Ledger(self._catalog)
        self._turn = threading.Lock()
        self._needs = (False, False)  # the extractor, and the encoder
        self._versions = Versions()
        self._videos: deque[str] = deque()
        self._questions: deque[str] = deque()
        self._totals = (0, 0)

    def progress(self) -> Progress:
        with self._turn:
            return self._survey()

    def catch_up(self) -> Iterator[Progress]:
        """Reports first and after each batch."""
        progress = self.progress()
        while progress.videos_waiting or progress.questions_waiting:
            yield progress
            with self._turn:
                progress = self._step()
        yield progress

    def _step(self) -> Progress:
        """A survey reads every entry, so it waits until the queue is empty or a model changes."""
        if self._live_versions() != self._versions:
            return self._survey()
        queue = self._videos or self._questions
        if self._videos:
            sizes = self._ledger.videos
            batch = next(in_batches(queue, lambda key: sizes[key].size, _BATCH_BYTES, _BATCH_ITEMS))
            self._catalog.Annotate(pb.AnnotateRequest(videos=self._annotate_videos(batch)))
        else:
            batch = list(islice(queue, _BATCH_ITEMS))
            self._catalog.Annotate(pb.AnnotateRequest(questions=self._annotate_questions(batch)))
        for _ in batch:
            queue.popleft()
        return self._counts() if queue else self._survey()

    def _survey(self) -> Progress:
        ledger, cursor = self._ledger, self._ledger.cursor
        try:
            ledger.refresh()
        finally:
            if ledger.cursor != cursor:
                self._stale = True
        return self._counts()

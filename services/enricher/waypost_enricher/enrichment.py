"""Writes fresh annotations, a batch at a time: first the videos', then the questions', which build on them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import grpc

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.concept_extractor.v1.concept_extractor_pb2 import Concept, ExtractRequest
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import ConceptExtractorServiceStub
from waypost_encoders.batches import in_batches
from waypost_encoders.concepts import extract, link, question_target, video_document
from waypost_encoders.vectors import embed, embed_videos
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
        self._needs = (False, False)  # whether there are videos to read, and questions to link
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
        if not (queue := self._videos or self._questions):  # Another thread has finished it.
            return self._counts()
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
        ledger, before = self._ledger, (self._ledger.cursor, self._versions)
        ledger.refresh()
        if ledger.cursor != before[0]:
            # Content without text needs no model, and so no download.
            self._needs = ledger.has_videos_to_read(), ledger.has_questions_to_link()
        self._versions = versions = self._live_versions()
        if (ledger.cursor, versions) != before:
            videos = {
                key: (each.stored, each.digest(ledger.course_titles, versions)) for key, each in ledger.videos.items()
            }
            questions = {
                key: (each.stored, ledger.question_digest(each, versions)) for key, each in ledger.questions.items()
            }
            self._videos, self._questions = (
                deque(key for key, (stored, due) in digests.items() if stored != due) for digests in (videos, questions)
            )
            self._totals = sum(map(any, videos.values())), sum(map(any, questions.values()))
        return self._counts()

    def _counts(self) -> Progress:
        videos, questions = len(self._videos), len(self._questions)
        return Progress(self._totals[0] - videos, videos, self._totals[1] - questions, questions)

    def _live_versions(self) -> Versions:
        has_videos, has_questions = self._needs
        if not (has_videos or has_questions):
            return Versions()
        encoder = embed(self._channel, []).model_version
        extractor = ConceptExtractorServiceStub(self._channel)
        return Versions(extractor.Extract(ExtractRequest()).model_version if has_videos else "", encoder)

    def _annotate_videos(self, ids: Sequence[str]) -> dict[str, pb.Annotations]:
        ledger, versions = self._ledger, self._versions
        videos = list(_existing(lambda key: self._catalog.GetVideo(pb.GetVideoRequest(video_id=key)).video, ids))
        annotations = {
            video.video_id: pb.Annotations(digest=VideoEntry.of(video).digest(ledger.course_titles, versions))
            for video in videos
        }
        if videos := [video for video in videos if annotations[video.video_id].digest]:
            embed_videos(self._channel, videos, versions.encoder)  # The embedding service stores them.
            documents = (video_document(video, ledger.course_titles) for video in videos)
            for video, found in zip(videos, extract(self._channel, documents, versions.extractor, True), strict=True):
                annotations[video.video_id].links.extend(map(_link_to, found.concepts[:_MOST_CONCEPTS]))
        return annotations

    def _annotate_questions(self, ids: Sequence[str]) -> dict[str, pb.Annotations]:
        get = self._catalog.GetQuestion
        questions = list(_existing(lambda key: get(pb.GetQuestionRequest(question_id=key)).question, ids))
        annotations = {
            each.question_id: pb.Annotations(
                digest=self._ledger.question_digest(QuestionEntry.of(each), self._versions)
            )
            for each in questions
        }
        questions = [each for each in questions if annotations[each.question_id].digest]
        linked = link(self._channel, map(question_target, questions), self._versions.encoder)
        for question, found in zip(questions, linked, strict=True):
            annotations[question.question_id].links.extend(found.links)
        return annotations


def _existing(get: Callable[[str], Item], ids: Sequence[str]) -> Iterator[Item]:
    """An item may have been deleted since the survey."""
    for key in ids:
        try:
            yield get(key)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.NOT_FOUND:
                raise


def _link_to(concept: Concept) -> pb.ConceptLink:
    times = dict.fromkeys(mention.time for mention in concept.mentions if mention.HasField("time"))
    return pb.ConceptLink(concept=concept.name, confidence=concept.confidence, times=list(times)[:_MOST_TIMES])

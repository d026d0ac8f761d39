"""Tells which items' annotations lag. It keeps digests of the catalogue, not its texts.

An annotation carries the digest of everything that it was made from, so the catalogue itself records the progress.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import xxhash

from waypost.catalog.v1.catalog_pb2 import ListChangesRequest, Question, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_encoders.concepts import question_target, video_document
from waypost_encoders.vectors import video_text


class Versions(NamedTuple):
    extractor: str = ""
    encoder: str = ""


@dataclass(frozen=True, slots=True)
class VideoEntry:
    stored: str  # the digest of its annotations
    content: str  # of what the models read; empty if it has neither a description nor subtitles
    size: int
    course_ids: tuple[str, ...]
    teaches: int  # a digest of its concepts and places; 0 without concepts

    @classmethod
    def of(cls, video: Video) -> Self:
        document = video_document(video, {}).SerializeToString(deterministic=True)
        has_text = bool(video.text.strip() or video.subtitles)
        concepts = [*video.concepts, *(link.concept for link in video.annotations.links)]
        places = [(place.course_id, place.chapter, place.unit) for place in video.placements]
        return cls(
            video.annotations.digest,
            _digest(xxhash.xxh3_128_hexdigest(document), video_text(video)) if has_text else "",
            len(document),
            tuple(place.course_id for place in video.placements),
            int(_digest(video.video_id, concepts, places), 16) if concepts else 0,
        )

    def digest(self, course_titles: Mapping[str, str], versions: Versions) -> str:
        title = course_titles.get(self.course_ids[0], "") if self.course_ids else ""
        return self.content and _digest(self.content, title, *versions)


@dataclass(frozen=True, slots=True)
class QuestionEntry:
    stored: str
    content: str  # empty without text
    course_ids: tuple[str, ...]
    video_id: str

    @classmethod
    def of(cls, question: Question) -> Self:
        target = question_target(question)
        content = _digest(target.SerializeToString(deterministic=True)) if target.text.strip() else ""
        return cls(question.annotations.digest, content, tuple(question.course_ids), question.video_id)


class Ledger:
    def __init__(self, catalog: CatalogServiceStub) -> None:
        self.cursor = ""
        self.course_titles: dict[str, str] = {}
        self.videos: dict[str, VideoEntry] = {}
        self.questions: dict[str, QuestionEntry] = {}
        self._catalog = catalog
        self._taught: dict[str, int] = defaultdict(int)  # by course: its videos' `teaches`, combined by XOR

    def refresh(self) -> None:
        more = True
        while more:
            page = self._catalog.ListChanges(ListChangesRequest(cursor=self.cursor))
            self.course_titles |= {course.course_id: course.title for course in page.courses}
            for video_id in [*page.deleted_video_ids, *(video.video_id for video in page.videos)]:
                if old := self.videos.pop(video_id, None):
                    self._toggle(old)
            for video in page.videos:
                self.videos[video.video_id] = VideoEntry.of(video)
                self._toggle(self.videos[video.video_id])
            for question_id in page.deleted_question_ids:
                self.questions.pop(question_id, None)
            self.questions |= {question.question_id: QuestionEntry.of(question) for question in page.questions}
            self.cursor, more = page.cursor, page.more

    def has_videos_to_read(self) -> bool:
        return any(video.content for video in self.videos.values())

    def has_questions_to_link(self) -> bool:
        return any(self.question_digest(question, Versions()) for question in self.questions.values())

    def question_digest(self, question: QuestionEntry, versions: Versions) -> str:
        """It changes with the concepts of any video in the question's courses. Empty if there is nothing to link."""
        if not question.content:
            return ""
        video = self.videos.get(question.video_id)
        courses: Iterable[str] = filter(None, question.course_ids + (video.course_ids if video else ()))
        around = [video.teaches if video else 0, *(self._taught.get(course_id, 0) for course_id in courses)]
        return _digest(question.content, around, versions.encoder) if any(around) else ""

    def _toggle(self, video: VideoEntry) -> None:
        for course_id in video.course_ids:
            self._taught[course_id] ^= video.teaches


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())

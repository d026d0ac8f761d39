"""A local copy of the catalogue."""

import threading
from collections.abc import Iterable
from typing import TypeVar

import grpc

from waypost.catalog.v1.catalog_pb2 import Course, ListChangesRequest, ListChangesResponse, Objective, Question, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub

Key = TypeVar("Key")
Value = TypeVar("Value")


class CatalogMirror:
    """`refresh` pulls what changed. It replaces the collections that did, so a reader may keep those it holds."""

    def __init__(
        self, channel: grpc.Channel, with_text: bool = False, only_videos: bool = False, only_questions: bool = False
    ) -> None:
        """`only_videos` and `only_questions` each leave out the other. Courses always come."""
        self.courses: dict[str, Course] = {}
        self.videos: dict[str, Video] = {}
        self.questions: dict[str, Question] = {}
        self.prerequisites: frozenset[tuple[str, str]] = frozenset()  # A concept, and one that it requires.
        self.objectives: dict[tuple[str, str], Objective] = {}  # By course id and text.
        self.deleted_video_ids: frozenset[str] = frozenset()
        self.deleted_question_ids: frozenset[str] = frozenset()
        self.cursor = ""
        self._catalog = CatalogServiceStub(channel)
        self._omit_text = not with_text
        self._only_videos, self._only_questions = only_videos, only_questions
        self._refreshing = threading.Lock()

    def refresh(self) -> str:
        """Returns the cursor, which differs from the last one only if the catalogue changed."""
        start = self.cursor
        page = self._page(start)
        if page.cursor == start:
            return start
        with self._refreshing:
            # The page in hand is used only if no other thread got past it.
            pages = [page if self.cursor == start else self._page(self.cursor)]
            while pages[-1].more:
                pages.append(self._page(pages[-1].cursor))
            self._apply(pages)
            self.cursor = pages[-1].cursor
            return self.cursor

    def _page(self, cursor: str) -> ListChangesResponse:
        request = ListChangesRequest(
            cursor=cursor, omit_text=self._omit_text, only_videos=self._only_videos, omit_videos=self._only_questions
        )
        return self._catalog.ListChanges(request)

    def _apply(self, pages: Iterable[ListChangesResponse]) -> None:
        """Gathers each item's newest state first, with None for a deleted one."""
        courses: dict[str, Course | None] = {}
        videos: dict[str, Video | None] = {}
        questions: dict[str, Question | None] = {}
        objectives: dict[tuple[str, str], Objective | None] = {}
        prerequisites: dict[tuple[str, str], bool] = {}
        for page in pages:
            courses |= {each.course_id: each for each in page.courses} | dict.fromkeys(page.deleted_course_ids)
            videos |= {each.video_id: each for each in page.videos} | dict.fromkeys(page.deleted_video_ids)
            questions |= {each.question_id: each for each in page.questions} | dict.fromkeys(page.deleted_question_ids)
            objectives |= {(each.course_id, each.text): each for each in page.objectives}
            objectives |= {(each.course_id, each.text): None for each in page.deleted_objectives}
            prerequisites |= {(each.concept, each.requires): True for each in page.prerequisites}
            prerequisites |= {(each.concept, each.requires): False for each in page.deleted_prerequisites}
        self.courses, self.videos = _updated(self.courses, courses), _updated(self.videos, videos)
        self.questions, self.objectives = _updated(self.questions, questions), _updated(self.objectives, objectives)
        self.prerequisites = _members(self.prerequisites, prerequisites)
        self.deleted_video_ids = _members(self.deleted_video_ids, {key: new is None for key, new in videos.items()})
        self.deleted_question_ids = _members(
            self.deleted_question_ids, {key: new is None for key, new in questions.items()}
        )


def _updated(held: dict[Key, Value], changes: dict[Key, Value | None]) -> dict[Key, Value]:
    return {key: value for key, value in (held | changes).items() if value is not None} if changes else held


def _members(held: frozenset[Key], belongs: dict[Key, bool]) -> frozenset[Key]:
    return held.difference(belongs).union(key for key, member in belongs.items() if member) if belongs else held

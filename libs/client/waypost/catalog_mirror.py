"""A local copy of the catalogue."""

import threading

import grpc

from waypost.catalog.v1.catalog_pb2 import Course, ListChangesRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub


class CatalogMirror:
    """`refresh` pulls what changed. It replaces the collections, so a reader may keep the ones that it holds."""

    def __init__(self, channel: grpc.Channel, with_text: bool = False) -> None:
        self.courses: dict[str, Course] = {}
        self.videos: dict[str, Video] = {}
        self.deleted_video_ids: frozenset[str] = frozenset()
        self.cursor = ""
        self._catalog = CatalogServiceStub(channel)
        self._with_text = with_text
        self._refreshing = threading.Lock()

    def refresh(self) -> str:
        """Returns the cursor, which differs from the last one only if the catalogue changed."""
        start = self.cursor
        page = self._catalog.ListChanges(ListChangesRequest(cursor=start, omit_text=not self._with_text))
        if page.cursor == start:
            return start
        with self._refreshing:
            courses, videos, deleted = dict(self.courses), dict(self.videos), set(self.deleted_video_ids)
            cursor, more = self.cursor, True
            while more:
                if cursor != start:  # The page in hand is used only if no other thread got past it.
                    page = self._catalog.ListChanges(ListChangesRequest(cursor=cursor, omit_text=not self._with_text))
                courses.update((course.course_id, course) for course in page.courses)
                videos.update((video.video_id, video) for video in page.videos)
                deleted.difference_update(video.video_id for video in page.videos)
                deleted.update(page.deleted_video_ids)
                for course_id in page.deleted_course_ids:
                    courses.pop(course_id, None)
                for video_id in page.deleted_video_ids:
                    videos.pop(video_id, None)
                cursor, more = page.cursor, page.more
            self.courses, self.videos, self.deleted_video_ids = courses, videos, frozenset(deleted)
            self.cursor = cursor
            return cursor

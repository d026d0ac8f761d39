"""What one searcher may see. Rules are read from the catalogue as it is now, however old the index."""

import time
from dataclasses import dataclass
from functools import cached_property

import grpc

from waypost.access import can_open
from waypost.catalog.v1.catalog_pb2 import Placement, Video
from waypost.catalog_mirror import CatalogMirror
from waypost.guide.v1.guide_pb2 import SearchRequest
from waypost.log_ingest.v1.log_ingest_pb2 import GetWatchSequenceRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_guide.search.index import Index, key_of


@dataclass(frozen=True)
class Sight:
    channel: grpc.Channel
    catalog: CatalogMirror
    index: Index
    request: SearchRequest

    @property
    def course_id(self) -> str:
        return self.request.course_id

    def video(self, row: int, course_id: str) -> tuple[Video, Placement] | None:
        """With a place where it is open: in that course, if one is named."""
        if not (video := self.catalog.videos.get(self.index.videos[row].video_id)):
            return None
        now, groups = time.time(), set(self.request.group_ids)
        for place in video.placements or [Placement()]:
            if course_id in ("", place.course_id):
                watched = self._watched if place.restriction.after_video_ids else set()
                if can_open(place, now, groups, watched, self.catalog.courses.get(place.course_id)):
                    return video, place
        return None

    def shows(self, concept: str, course_id: str = "") -> bool:
        """A concept is hidden if only videos out of sight teach it."""
        number = self.index.concept_numbers.get(key_of(concept))
        rows = [] if number is None else self.index.teachers[number]
        return not rows or any(self.video(row, course_id) for row in rows)

    @cached_property
    def _watched(self) -> set[str]:
        if not self.request.learner_id:
            return set()
        asked = GetWatchSequenceRequest(learner_id=self.request.learner_id)
        return set(LogIngestServiceStub(self.channel).GetWatchSequence(asked).video_ids)

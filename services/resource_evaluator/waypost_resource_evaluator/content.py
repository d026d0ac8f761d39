"""The catalogue's courses and videos, in syllabus order."""

import math
from collections import defaultdict

from waypost.catalog.v1.catalog_pb2 import Placement
from waypost.catalog_mirror import CatalogMirror
from waypost_resource_evaluator.measures import Measure


class Content:
    def __init__(self, catalog: CatalogMirror) -> None:
        self.cursor = catalog.cursor  # Read before the content, so that the content is at least as new.
        self.courses, self.videos = catalog.courses, catalog.videos
        self.deleted_video_ids = catalog.deleted_video_ids
        places: defaultdict[str, list[tuple[float, str, Placement]]] = defaultdict(list)
        for video_id, video in self.videos.items():
            for place in video.placements:
                position = place.position if place.HasField("position") else math.inf
                places[place.course_id].append((position, video_id, place))
        self.syllabi = {
            course_id: {video_id: place for _, video_id, place in sorted(places[course_id])}
            for course_id in sorted(self.courses)
        }

    def resource_ids(self, measure: Measure) -> list[str]:
        if measure == Measure.course_completion:
            return [course_id for course_id, syllabus in self.syllabi.items() if syllabus]
        placed = [video_id for syllabus in self.syllabi.values() for video_id in syllabus]
        return list(dict.fromkeys([*placed, *sorted(self.videos)]))

    def course_ids(self, measure: Measure, resource_id: str) -> list[str]:
        if measure == Measure.course_completion:
            return [resource_id]
        video = self.videos.get(resource_id)
        return sorted({place.course_id for place in video.placements}) if video else []

    def title(self, measure: Measure, resource_id: str) -> str:
        resource = (self.courses if measure == Measure.course_completion else self.videos).get(resource_id)
        return resource.title if resource else ""

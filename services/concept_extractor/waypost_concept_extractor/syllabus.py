"""Which concepts the catalogue's videos teach, and where."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import grpc

from waypost.catalog.v1.catalog_pb2 import Video
from waypost.catalog_mirror import CatalogMirror
from waypost_concept_extractor.terms import key_of


class Part(NamedTuple):
    """A course, or one of its chapters or units."""

    course_id: str
    chapter: str = ""
    unit: str = ""


class Syllabus:
    """Follows the catalogue. Safe to share between threads."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._catalog = CatalogMirror(channel, only_videos=True)
        self._videos: Mapping[str, Video] = {}
        self._members: dict[Part, set[str]] = defaultdict(set)
        self._taught: dict[str, str] = {}  # teachers' spellings, by key
        self._found: dict[str, str] = {}  # the first spelling that a model gave
        self._lock = threading.Lock()

    def refresh(self) -> None:
        with self._lock:
            self._catalog.refresh()
            old, new = self._videos, self._catalog.videos
            if old is new:
                return
            for video in (video for video_id, video in old.items() if new.get(video_id) is not video):
                for part in _parts_of(video):
                    self._members[part].discard(video.video_id)
            for video in (video for video_id, video in new.items() if old.get(video_id) is not video):
                for part in _parts_of(video):
                    self._members[part].add(video.video_id)
                for name in video.concepts:
                    self._taught.setdefault(key_of(name), name)
                for link in video.annotations.links:
                    self._found.setdefault(key_of(link.concept), link.concept)
            self._videos = new

    def spelling(self, name: str, pending: dict[str, str]) -> str:
        """The catalogue's name for a concept. `pending` gathers those of one request that it lacks."""
        key = key_of(name)
        return self._taught.get(key) or self._found.get(key) or pending.setdefault(key, name)

    def places_of(self, video_id: str) -> list[Part]:
        """Each with its chapter and its unit."""
        places = self._videos[video_id].placements if video_id in self._videos else ()
        return [Part(place.course_id, place.chapter, place.unit) for place in places if place.course_id]

    def concepts_in(self, parts: Iterable[Part], video_id: str = "") -> list[str]:
        """Of the videos in those parts and one more, each concept once, as teachers spell it if they do."""
        with self._lock:
            ids = {video_id}.union(*(self._members.get(part, ()) for part in parts))
            videos = [self._videos[each] for each in sorted(ids) if each in self._videos]
        found = [link.concept for video in videos for link in video.annotations.links]
        names = dict.fromkeys([*(name for video in videos for name in video.concepts), *found])
        return list({key_of(name) or name: name for name in reversed(names)}.values())


def _parts_of(video: Video) -> set[Part]:
    return {
        part
        for place in video.placements
        for part in (
            Part(place.course_id),
            Part(place.course_id, place.chapter),
            Part(place.course_id, unit=place.unit),
        )
    }

"""The catalogue as search reads it, kept in step with its changes."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Video
from waypost.catalog_mirror import CatalogMirror
from waypost_encoders.vectors import embed, embed_videos
from waypost_guide.search.vectors import Floats, Ints, VectorIndex
from waypost_guide.search.words import WordIndex, terms_of, words_of
from waypost_runtime.deadlines import time_left
from waypost_runtime.errors import unavailable

_TITLE_WEIGHT, _CONCEPT_WEIGHT = 4, 2
_PATIENCE_SECONDS = 0.5


def key_of(name: str) -> str:
    return " ".join(terms_of(name))


def concepts_of(video: Video) -> list[str]:
    return [*video.concepts, *(link.concept for link in video.annotations.links)]


def _counted(video: Video) -> Counter[str]:
    spoken = [" ".join(track.texts) for track in video.subtitles]
    counts = Counter(words_of(" ".join([video.text, *spoken])))
    counts.update(words_of(video.title) * _TITLE_WEIGHT + words_of("; ".join(concepts_of(video))) * _CONCEPT_WEIGHT)
    return counts


@dataclass(frozen=True)
class Index:
    cursor: str
    encoder_version: str  # empty if the embedding service did not answer
    videos: list[Video]
    words: WordIndex
    vectors: VectorIndex
    courses: Mapping[str, Ints]
    concepts: list[str]
    concept_numbers: Mapping[str, int]  # by key
    concept_vectors: VectorIndex
    teachers: list[list[int]]  # each concept's videos
    requires: Mapping[str, list[str]]  # by key
    required_by: Mapping[str, list[str]]


class Indexer:
    """A search waits a moment for a new index; if that takes longer, the last one answers meanwhile."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.catalog = CatalogMirror(channel, with_text=True)
        self._channel, self._builder, self._lock = channel, ThreadPoolExecutor(1, "search-index"), threading.Lock()
        self._index: Index | None = None
        self._building: Future[Index] | None = None
        self._read: dict[str, tuple[Video, str, Floats]] = {}  # each vector, with its entry and version

    def current(self, encoder_version: str) -> Index:
        cursor = self.catalog.refresh()
        with self._lock:
            held, building = self._index, self._building
            if held and held.cursor == cursor and encoder_version in ("", held.encoder_version):
                return held
            if started := building is None or building.done():
                building = self._building = self._builder.submit(self._build, encoder_version)
        assert building
        left = time_left(None)
        wait([building], _PATIENCE_SECONDS * started if held else left and 0.9 * left)
        if not building.done() and not held:
            raise unavailable("the search index is being built; try again shortly")
        return building.result() if building.done() or not held else held

    def close(self) -> None:
        self._builder.shutdown(cancel_futures=True)

    def _build(self, version: str) -> Index:
        cursor = self.catalog.cursor  # Read before the content, so that the content is at least as new.
        videos, prerequisites = list(self.catalog.videos.values()), sorted(self.catalog.prerequisites)
        names: dict[str, str] = {}
        keys: dict[str, str] = {}
        teachers, courses = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for row, video in enumerate(videos):
            for name in concepts_of(video):
                key = keys.get(name) or keys.setdefault(name, key_of(name))
                names.setdefault(key, name)
                teachers[key].append(row)
            for place in video.placements:
                courses[place.course_id].append(row)
        requires, required_by = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for later, needed in prerequisites:
            requires[key_of(later)].append(needed)
            required_by[key_of(needed)].append(later)
            for name in (later, needed):
                names.setdefault(key_of(name), name)
        names.pop("", None)
        of_videos, of_concepts = (np.zeros((count, 0), np.float32) for count in (len(videos), len(names)))
        if version and videos:
            of_videos = self._video_vectors(videos, version)
            of_concepts = embed(self._channel, list(names.values()), store=True, model_version=version).values
        self._index = Index(
            cursor,
            version,
            videos,
            WordIndex(list(map(_counted, videos))),
            VectorIndex(of_videos),
            {course_id: np.array(rows) for course_id, rows in courses.items()},
            list(names.values()),
            {key: number for number, key in enumerate(names)},
            VectorIndex(of_concepts),
            [teachers[key] for key in names],
            dict(requires),
            dict(required_by),
        )
        return self._index

    def _video_vectors(self, videos: list[Video], version: str) -> Floats:
        """Only new and changed videos are asked for."""
        held = {id_: entry for id_, entry in self._read.items() if entry[1] == version}
        changed = [video for video in videos if held.get(video.video_id, [None])[0] is not video]
        vectors = embed_videos(self._channel, changed, version).values.astype(np.float16)
        held |= {video.video_id: (video, version, row) for video, row in zip(changed, vectors, strict=True)}
        self._read = {video.video_id: held[video.video_id] for video in videos}
        return np.array([row for _, _, row in self._read.values()], np.float32)

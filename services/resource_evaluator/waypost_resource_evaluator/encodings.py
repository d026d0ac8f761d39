"""Courses and videos as numbers. Nothing here comes from a rate or an audience."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import grpc
import numpy as np
from numpy.typing import NDArray

from waypost.pal.v1 import pal_pb2 as pb
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_encoders.vectors import embed_videos
from waypost_resource_evaluator.content import Content
from waypost_resource_evaluator.measures import Measure

Floats = NDArray[np.floating[Any]]
Encoder = Literal["pal", "text"]

_IDS_AT_ONCE = 5_000


class Encodings(NamedTuple):
    vectors: Floats  # Zeros where nothing is known of a resource.
    version: str

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.asarray(self.vectors.any(axis=1))


def encode(
    channel: grpc.Channel, content: Content, measure: Measure, ids: Sequence[str], encoder: Encoder, version: str = ""
) -> Encodings:
    courses = measure == Measure.course_completion
    if encoder == "pal":
        return _by_pal(channel, ids, courses, version)
    groups = [list(content.syllabi[each]) if courses else [each] * (each in content.videos) for each in ids]
    rows = {video_id: row for row, video_id in enumerate({each: None for group in groups for each in group})}
    texts = embed_videos(channel, [content.videos[video_id] for video_id in rows], version)
    means = [texts.values[[rows[each] for each in group]].sum(0) / max(len(group), 1) for group in groups]
    return Encodings(np.array(means, dtype=np.float32), texts.model_version)


def _by_pal(channel: grpc.Channel, ids: Sequence[str], courses: bool, version: str) -> Encodings:
    pal, blocks = PalServiceStub(channel), []
    for start in range(0, len(ids), _IDS_AT_ONCE):
        part, choice = ids[start : start + _IDS_AT_ONCE], pb.EncoderChoice(model_version=version)
        if courses:
            vectors = pal.EncodeCourses(pb.EncodeCoursesRequest(course_ids=part, encoder=choice)).vectors
        else:
            vectors = pal.EncodeVideos(pb.EncodeVideosRequest(video_ids=part, encoder=choice)).vectors
        blocks.append(np.frombuffer(vectors.values, "<f4").reshape(-1, vectors.width))
        version = vectors.model_version
    return Encodings(np.concatenate(blocks), version)


def facts(content: Content, measure: Measure, ids: Sequence[str]) -> Floats:
    """What no encoding holds: the length, the number of videos in the course, and a video's place among them."""
    if measure == Measure.course_completion:
        syllabi = [content.syllabi[course_id] for course_id in ids]
        lengths = [sum(content.videos[video_id].duration for video_id in syllabus) for syllabus in syllabi]
        rows = [[length or np.nan, len(syllabus)] for length, syllabus in zip(lengths, syllabi, strict=True)]
        return np.array(rows, dtype=np.float32)
    # Videos without a position stand in the order of their ids, which must not become a feature.
    places = {
        video_id: (len(syllabus), rank if place.HasField("position") else np.nan)
        for syllabus in content.syllabi.values()
        for rank, (video_id, place) in enumerate(syllabus.items())
    }
    durations = {video_id: video.duration for video_id, video in content.videos.items() if video.duration}
    rows = [[durations.get(each, np.nan), *places.get(each, (np.nan, np.nan))] for each in ids]
    return np.array(rows, dtype=np.float32)

"""The catalogue, and what a learner watched of it, as tables to print."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import grpc
import polars as pl
from google.protobuf.timestamp_pb2 import Timestamp

from waypost.catalog.v1.catalog_pb2 import GetWatchedTextsRequest, Placement, Playback, Question, Stretch, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import GetHistoryRequest, Viewing
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub

_TIME = pl.Datetime("ms", "UTC")
_LIST = pl.List(pl.String)
_PLACE = {"course_id": str, "chapter": str, "position": float}
_ACCESS = {"release_time": _TIME, "access": str, "url": str}
_PLAYBACKS_A_CALL = 20  # Each may come back with hours of speech.
_ENDLESS = 1e9  # Seconds.


def courses(catalog: CatalogMirror) -> pl.DataFrame:
    rows = [
        (each.course_id, each.title, each.discipline, _time(each.start_time), _time(each.end_time))
        for each in catalog.courses.values()
    ]
    return _frame(rows, {"course_id": str, "title": str, "discipline": str, "start": _TIME, "end": _TIME}, "course_id")


def videos(catalog: CatalogMirror) -> pl.DataFrame:
    rows = [
        (video.video_id, *_place(place), video.title, video.duration or None, *_access(place))
        for video in catalog.videos.values()
        for place in _placements(video)
    ]
    return _frame(
        rows, {"video_id": str, **_PLACE, "title": str, "duration": float, **_ACCESS}, "course_id", "position"
    )


def questions(catalog: CatalogMirror) -> pl.DataFrame:
    rows = [
        (each.question_id, *_place(place), each.test_id, each.video_id, each.concepts[:], each.text, *_access(place))
        for each in catalog.questions.values()
        for place in _placements(each)
    ]
    schema = {"question_id": str, **_PLACE, "test_id": str, "video_id": str, "concepts": _LIST, "text": str, **_ACCESS}
    return _frame(rows, schema, "course_id", "position")


def prerequisites(catalog: CatalogMirror) -> pl.DataFrame:
    return _frame(list(catalog.prerequisites), {"concept": str, "requires": str}, "concept", "requires")


def objectives(catalog: CatalogMirror) -> pl.DataFrame:
    rows = [(each.course_id, each.text, each.levels[:]) for each in catalog.objectives.values()]
    return _frame(rows, {"course_id": str, "text": str, "levels": _LIST}, "course_id")


def cues(video: Video) -> pl.DataFrame:
    rows = [
        (track.language, round(start, 3), round(end, 3), text)
        for track in video.subtitles
        for start, end, text in zip(track.starts, track.ends, track.texts, strict=True)
    ]
    return _frame(rows, {"language": str, "start": float, "end": float, "text": str})


def watched(channel: grpc.Channel, learner_id: str, video_id: str | None, language: str) -> pl.DataFrame:
    """A row for each viewing. Its text is null if the video has no subtitles, or the stretches played are unknown."""
    history = LogIngestServiceStub(channel).GetHistory(GetHistoryRequest(learner_id=learner_id))
    viewings = [viewing for viewing in history.viewings if video_id in (None, viewing.video_id)]
    rows = [
        (history.learner_id, viewing.video_id, _time(viewing.start_time), _time(viewing.end_time), text)
        for viewing, text in zip(viewings, _texts(CatalogServiceStub(channel), viewings, language), strict=True)
    ]
    schema: Any = {"learner_id": str, "video_id": str, "start": _TIME, "end": _TIME, "text": str}
    return pl.DataFrame(rows, schema, orient="row")


def _texts(catalog: CatalogServiceStub, viewings: list[Viewing], language: str) -> Iterator[str | None]:
    for start in range(0, len(viewings), _PLAYBACKS_A_CALL):
        playbacks = list(map(_playback, viewings[start : start + _PLAYBACKS_A_CALL]))
        texts = catalog.GetWatchedTexts(GetWatchedTextsRequest(playbacks=playbacks, language=language)).texts
        for playback, each in zip(playbacks, texts, strict=True):
            yield each.text if each.HasField("text") and playback.stretches else None


def _playback(viewing: Viewing) -> Playback:
    """A viewing that was sent as one event has no spans, and tells which part was played only if all was."""
    stretches = [Stretch(start=span.start, end=span.end) for span in viewing.spans]
    whole = [Stretch(end=_ENDLESS)] if viewing.coverage >= 1 else []
    return Playback(video_id=viewing.video_id, stretches=stretches or whole)


def _placements(item: Video | Question) -> list[Placement]:
    placed = {place.course_id for place in item.placements}
    others = [each for each in item.course_ids if each not in placed] if isinstance(item, Question) else []
    return [*item.placements, *(Placement(course_id=course_id) for course_id in others)] or [Placement()]


def _place(place: Placement) -> tuple[object, ...]:
    return place.course_id, place.chapter, place.position if place.HasField("position") else None


def _access(place: Placement) -> tuple[object, ...]:
    rules = place.restriction
    conditions = [f"until {rules.close_time.ToJsonString()}"] if rules.HasField("close_time") else []
    conditions += [f"group {' or '.join(choice.group_ids)}" for choice in rules.groups]
    conditions += [f"after {video_id}" for video_id in rules.after_video_ids]
    return _time(place.release_time), "closed" if rules.closed else ", ".join(conditions) or "open", place.url


def _time(time: Timestamp) -> datetime | None:
    return time.ToDatetime(UTC) if time.ByteSize() else None


def _frame(rows: list[Any], schema: dict[str, Any], *order: str) -> pl.DataFrame:
    frame = pl.DataFrame(rows, schema, orient="row").with_columns(pl.col(pl.String).replace("", None))
    return frame.sort(order, nulls_last=True, maintain_order=True) if order else frame

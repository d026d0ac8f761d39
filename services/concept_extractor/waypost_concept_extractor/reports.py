"""The rows that the commands print."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

import grpc
import polars as pl
from tqdm import tqdm

from waypost.catalog.v1.catalog_pb2 import Question, Video
from waypost.catalog_mirror import CatalogMirror
from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_ACTIVITY, ExportRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_concept_extractor.files import Text
from waypost_concept_extractor.terms import key_of
from waypost_encoders.concepts import extract, link
from waypost_encoders.vectors import QUESTION_CHARACTERS, embed
from waypost_runtime.errors import not_found

_CONCEPT: dict[str, Any] = {"concept": pl.String, "confidence": pl.Float64}
_SUMMARY: dict[str, Any] = {"mentions": pl.Int64, "time": pl.Float64, "variants": pl.List(pl.String)}
_MENTION: dict[str, Any] = {"start": pl.Int64, "end": pl.Int64, "time": pl.Float64}
_POST = ["learner_id", "course_id", "video_id", "time"]


def concept_rows(channel: grpc.Channel, texts: Iterable[Text], model: str, mentions: bool) -> Iterator[pl.DataFrame]:
    schema = {"id": pl.String, **_CONCEPT, **(_MENTION if mentions else _SUMMARY), "model_version": pl.String}
    yield pl.DataFrame(schema=schema)
    named, read = tee(texts)
    extractions = extract(channel, (text.document for text in read), model)
    shown = tqdm(extractions, "Reading", unit=" texts", disable=None, leave=False, delay=2)
    for extraction, text in zip(shown, named, strict=True):
        rows = [
            (text.id, concept.name, round(concept.confidence, 4), *details, extraction.model_version)
            for concept in extraction.concepts
            for details in _details(concept, mentions)
        ]
        yield pl.DataFrame(rows, schema, orient="row")


def stored_rows(channel: grpc.Channel, videos: bool, course_id: str) -> Iterator[pl.DataFrame]:
    """Teachers' concepts first, then those that the enricher added."""
    catalog = _catalog(channel, course_id, videos)
    items: dict[str, Video | Question] = {**catalog.videos} if videos else {**catalog.questions}
    rows: list[tuple[Any, ...]] = []
    for item_id, item in sorted(items.items()):
        courses = [place.course_id for place in item.placements] if isinstance(item, Video) else item.course_ids
        if not course_id or course_id in courses:
            found = {key_of(each.concept): each for each in item.annotations.links}
            for name in item.concepts:
                same = found.pop(key_of(name), None)
                rows.append((item_id, name, 1.0, "teacher", _seconds(same.times if same else ())))
            rows += [
                (item_id, each.concept, round(each.confidence, 4), "model", _seconds(each.times))
                for each in found.values()
            ]
    key = "video_id" if videos else "question_id"
    schema: dict[str, Any] = {key: pl.String, **_CONCEPT, "source": pl.String, "times": pl.List(pl.Float64)}
    frame = pl.DataFrame(rows, schema, orient="row")
    yield frame if videos else frame.drop("times")


def post_rows(channel: grpc.Channel, course_id: str) -> Iterator[pl.DataFrame]:
    """Posts are learners' data, so their links are made now and not stored."""
    _catalog(channel, course_id, only_videos=True)
    version = ""
    for part in LogIngestServiceStub(channel).Export(ExportRequest(table=TABLE_ACTIVITY, course_id=course_id)):
        posts = pl.read_ipc_stream(part.arrow).filter(pl.col("text").is_not_null())
        if posts.height and not version:
            version = embed(channel, []).model_version
        targets = (
            pb.Target(text=text[:QUESTION_CHARACTERS], video_id=video_id, places=[pb.Place(course_id=course)])
            for text, video_id, course in posts.select("text", "video_id", "course_id").iter_rows()
        )
        found = [
            (row, each.concept, round(each.confidence, 4))
            for row, links in enumerate(link(channel, targets, version))
            for each in links.links
        ]
        links = pl.DataFrame(found, {"row": pl.Int64, **_CONCEPT}, orient="row")
        linked = posts[links["row"]]
        yield linked.select(*_POST, *links.drop("row"), "text").with_columns(model_version=pl.lit(version))


def _catalog(channel: grpc.Channel, course_id: str, only_videos: bool) -> CatalogMirror:
    catalog = CatalogMirror(channel, only_videos=only_videos)
    catalog.refresh()
    if course_id and course_id not in catalog.courses:
        raise not_found(f"there is no course {course_id!r}")
    return catalog


def _details(concept: pb.Concept, mentions: bool) -> list[tuple[Any, ...]]:
    times = [round(mention.time, 3) if mention.HasField("time") else None for mention in concept.mentions]
    if mentions:
        return [(mention.start, mention.end, time) for mention, time in zip(concept.mentions, times, strict=True)]
    return [(len(times), next((time for time in times if time is not None), None), list(concept.variants))]


def _seconds(times: Iterable[float]) -> list[float]:
    return [round(time, 3) for time in times]

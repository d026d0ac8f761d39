"""Calls the concept extractor, and puts the catalogue's items to it, in training and in enrichment alike."""

from collections.abc import Iterable, Iterator, Mapping

import grpc

from waypost.catalog.v1.catalog_pb2 import Placement, Question, Video
from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost.concept_extractor.v1.concept_extractor_pb2_grpc import ConceptExtractorServiceStub
from waypost_encoders.batches import in_batches
from waypost_encoders.vectors import QUESTION_CHARACTERS, question_text

_ITEMS_A_CALL = 1024
_BYTES_A_CALL = 1_000_000
_SECONDS_A_CALL = 1800  # A whole book may be one document, and the first call may download the encoder.


def video_document(video: Video, course_titles: Mapping[str, str]) -> pb.Document:
    """The title is read as text too, since it often names the main concept."""
    place = video.placements[0] if video.placements else Placement()
    return pb.Document(
        text="\n\n".join(filter(None, [video.title, video.text])),
        subtitles=video.subtitles[0] if video.subtitles else None,
        course=course_titles.get(place.course_id, ""),
        chapter=place.chapter,
        title=video.title,
    )


def question_target(question: Question) -> pb.Target:
    chapters = {place.course_id: place.chapter for place in question.placements}
    places = [
        pb.Place(course_id=course_id, unit=question.unit, chapter=chapters.get(course_id, ""))
        for course_id in question.course_ids
    ]
    return pb.Target(text=question_text(question)[:QUESTION_CHARACTERS], video_id=question.video_id, places=places)


def extract(
    channel: grpc.Channel, documents: Iterable[pb.Document], model_version: str = "", catalog_names: bool = False
) -> Iterator[pb.Extraction]:
    """Any number of documents."""
    stub = ConceptExtractorServiceStub(channel)
    for part in in_batches(documents, pb.Document.ByteSize, _BYTES_A_CALL, _ITEMS_A_CALL):
        request = pb.ExtractRequest(documents=part, model_version=model_version, catalog_names=catalog_names)
        yield from stub.Extract(request, timeout=_SECONDS_A_CALL).extractions


def link(channel: grpc.Channel, targets: Iterable[pb.Target], model_version: str = "") -> Iterator[pb.Links]:
    """Any number of targets."""
    stub = ConceptExtractorServiceStub(channel)
    for part in in_batches(targets, pb.Target.ByteSize, _BYTES_A_CALL, _ITEMS_A_CALL):
        yield from stub.Link(pb.LinkRequest(targets=part, model_version=model_version), timeout=_SECONDS_A_CALL).targets

"""Between the contract's messages and the models' own types."""

from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost_concept_extractor.documents import Concept, Document
from waypost_runtime.errors import invalid_argument


def document_from(message: pb.Document) -> Document:
    cues, times = list(message.subtitles.texts), list(message.subtitles.starts)
    if len(cues) != len(times):
        raise invalid_argument(f"the subtitles have {len(cues)} texts but {len(times)} starts")
    return Document.of(message.text, (message.course, message.chapter, message.title), cues, times)


def concept_message(concept: Concept, document: Document) -> pb.Concept:
    message = pb.Concept(name=concept.name, confidence=concept.confidence, variants=concept.variants)
    for start, end in concept.mentions:
        message.mentions.add(start=start, end=end, time=document.time_at(start))
    if concept.vector is not None:
        message.vector.extend(concept.vector.tolist())
    return message

"""Labels texts by matching a dictionary: a glossary, or the phrases that mining is surest of."""

from collections import Counter
from collections.abc import Sequence

import grpc

from waypost_concept_extractor.candidates import noun_phrases, words_in
from waypost_concept_extractor.documents import Document, Span
from waypost_concept_extractor.files import Text
from waypost_concept_extractor.languages.detection import language_of
from waypost_concept_extractor.messages import document_from
from waypost_concept_extractor.models import Mining
from waypost_concept_extractor.terms import Dictionary, key_of
from waypost_concept_extractor.training.labels import Labelled

_SURE = 0.75
_LEAST_SHARE = 0.5  # of the texts that have a phrase, in which mining must have chosen it


def label_distantly(
    channel: grpc.Channel, texts: Sequence[Text], glossary: Sequence[str] | None
) -> tuple[list[Labelled], list[str]]:
    """The labelled texts, and the dictionary.

    A dictionary misses most concepts. So a phrase that it lacks is not called a non-concept if mining would take it:
    it stays unlabelled, and the tagger decides by what it learned elsewhere.
    """
    documents = [document_from(text.document) for text in texts]
    mined = list(Mining(channel).extract(documents, False, lambda: None))
    if glossary is None:
        names = {key_of(each.name): each.name for found in mined for each in found if each.confidence >= _SURE}
        chosen = Counter(key_of(each.name) for found in mined for each in found)
        matcher = Dictionary(names.values())
        met = Counter(
            key for each in documents for key in {key_of(each.text[a:b]) for a, b in matcher.matches(each.text)}
        )
        glossary = [name for key, name in names.items() if chosen[key] >= _LEAST_SHARE * met[key]]
    dictionary = Dictionary(glossary)
    labelled = [
        _labelled(document, dictionary, [span for concept in found for span in concept.mentions])
        for document, found in zip(documents, mined, strict=True)
    ]
    return labelled, sorted(glossary)


def _labelled(document: Document, dictionary: Dictionary, mined: list[Span]) -> Labelled:
    """A match inside a longer noun phrase, as "network" in "neural network", has doubtful bounds."""
    text, concepts, doubtful = document.text, [], list(mined)
    phrases = {at: span for span in noun_phrases(words_in(text, language_of(text))) for at in range(*span)}
    for span in dictionary.matches(text):
        around = [phrases.get(span.start, span), phrases.get(span.end - 1, span)]
        if around[0].start < span.start or around[1].end > span.end:
            doubtful.append(Span(min(around[0].start, span.start), max(around[1].end, span.end)))
        else:
            concepts.append(span)
    return Labelled(document, concepts, doubtful)

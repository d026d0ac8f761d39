"""A tagger beside what it could be replaced with: matching its own dictionary, and mining."""

import json
from collections.abc import Sequence

from waypost_concept_extractor.files import Text
from waypost_concept_extractor.messages import document_from
from waypost_concept_extractor.settings import DICTIONARY_FILE, FAMILY, MINING
from waypost_concept_extractor.terms import Dictionary
from waypost_concept_extractor.training.scoring import agreement
from waypost_encoders.concepts import extract
from waypost_registry.registry import Registry
from waypost_runtime.errors import failed_precondition
from waypost_runtime.node import Node


def evaluate(node: Node, texts: Sequence[Text], model: str) -> list[dict[str, str | float]]:
    meant = [text.concepts or () for text in texts]
    if not any(meant):
        raise failed_precondition("there are no labels to compare with: give BIO files or a table of id,text,concepts")

    def found_by(name: str) -> list[list[str]]:
        extractions = extract(node.channel, (text.document for text in texts), name)
        return [[concept.name for concept in extraction.concepts] for extraction in extractions]

    registry, found = Registry(node.home), {MINING: found_by(MINING)}
    version = None if model == MINING else registry.resolve(FAMILY, model) if model else registry.live_version(FAMILY)
    if version and (file := registry.folder(version) / DICTIONARY_FILE).exists():
        dictionary = Dictionary(json.loads(file.read_bytes()))
        plain = (document_from(text.document).text for text in texts)
        found[f"{version}'s dictionary"] = [[text[a:b] for a, b in dictionary.matches(text)] for text in plain]
        found[version] = found_by(version)
    return [{"model": name, "texts": len(texts), **agreement(names, meant)} for name, names in found.items()]

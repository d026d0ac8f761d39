"""A registry version as it is served, with mining standing in where its tagger cannot."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import grpc

from waypost_concept_extractor.documents import Concept, Document
from waypost_concept_extractor.languages.detection import language_of
from waypost_concept_extractor.mining import mine
from waypost_concept_extractor.settings import MINING
from waypost_concept_extractor.tagger import Tagger, TaggerSettings
from waypost_encoders.graph import Checkpoint
from waypost_encoders.vectors import embed
from waypost_registry.manifest import Manifest

MINING_PREFIX = f"{MINING}+"


class Mining:
    """For one call, so that it keeps to one version of the encoder."""

    def __init__(self, channel: grpc.Channel, encoder_version: str = "") -> None:
        self._channel = channel
        self._encoder = embed(channel, [], model_version=encoder_version).model_version
        self.version = MINING_PREFIX + self._encoder

    def extract(
        self, documents: Sequence[Document], with_vectors: bool, checkpoint: Checkpoint
    ) -> Iterator[list[Concept]]:
        return mine(
            documents,
            lambda names: embed(self._channel, names, model_version=self._encoder).values,
            with_vectors,
            checkpoint,
        )


class Trained:
    """Loads its weights when it is first given a document."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.version = manifest.version
        self._folder = folder
        self._settings = TaggerSettings.model_validate(manifest.settings)
        self._tagger: Tagger | None = None
        self._loading = threading.Lock()

    def reads(self, document: Document) -> bool:
        return language_of(document.text) in self._settings.languages

    def tagger(self) -> Tagger:
        with self._loading:
            self._tagger = self._tagger or Tagger(self._folder, self._settings)
            return self._tagger

    def extract(
        self, documents: Sequence[Document], with_vectors: bool, checkpoint: Checkpoint
    ) -> Iterator[list[Concept]]:
        return self.tagger().extract(documents, with_vectors, checkpoint) if documents else iter(())


def load(folder: Path, manifest: Manifest) -> Trained | str:
    """A version that only makes mining live again has no files."""
    return MINING if manifest.name == MINING else Trained(folder, manifest)

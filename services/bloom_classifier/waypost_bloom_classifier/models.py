"""The registry's models, with the shipped one where none is live."""

from functools import cached_property
from pathlib import Path

import grpc

from waypost_bloom_classifier.classifying import Classifier
from waypost_bloom_classifier.networks import (
    DEFAULT,
    DEFAULT_FOLDER,
    FAMILY,
    FORMAT_VERSION,
    Calibration,
    FineTuned,
    WordReader,
)
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry


def fine_tuned(folder: Path, version: str) -> Classifier:
    network, calibration = FineTuned(folder), Calibration.load(folder)
    return Classifier(version, lambda texts: calibration.applied(network.logits(texts)))


class Models:
    def __init__(self, channel: grpc.Channel, registry: Registry, default_folder: Path = DEFAULT_FOLDER) -> None:
        self._channel, self._default_folder = channel, default_folder
        self.published = LoadedModels(
            registry,
            FAMILY,
            FORMAT_VERSION,
            lambda folder, manifest: None if manifest.name == DEFAULT else fine_tuned(folder, manifest.version),
        )

    def get(self, model_version: str = "") -> Classifier:
        if model_version != DEFAULT and (published := self.published.get(model_version)):
            return published
        reader, calibration = self._default
        encoder = reader.usable_encoder()
        return Classifier(DEFAULT, lambda texts: calibration.applied(reader.logits(texts, encoder)), not encoder)

    @cached_property
    def _default(self) -> tuple[WordReader, Calibration]:
        return WordReader(self._default_folder, self._channel), Calibration.load(self._default_folder)

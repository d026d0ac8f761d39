"""Keeps each model version in step with promotions and with the catalogue's questions."""

import threading
from dataclasses import dataclass

import grpc
from cachetools import LRUCache

from waypost.catalog_mirror import CatalogMirror
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.learners import Learners
from waypost_knowledge_tracer.model import FAMILY, FORMAT_VERSION, Model
from waypost_knowledge_tracer.settings import TracerSettings
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry


@dataclass(frozen=True)
class Version:
    name: str  # empty if no model is published
    model: Model
    bank: Bank
    learners: Learners


class Versions:
    def __init__(self, channel: grpc.Channel, registry: Registry, settings: TracerSettings) -> None:
        self.catalog = CatalogMirror(channel, with_text=True, only_questions=True)
        self.models = LoadedModels(
            registry, FAMILY, FORMAT_VERSION, lambda folder, manifest: (manifest.version, Model.load(folder))
        )
        self._channel, self._settings = channel, settings
        self._built: LRUCache[str, Version] = LRUCache(4)
        self._lock = threading.Lock()

    def current(self, model_version: str) -> Version:
        name, model = self.models.get(model_version) or ("", Model())
        self.catalog.refresh()
        with self._lock:
            held = self._built.get(name)
            if held is None or held.bank.catalog is not self.catalog.questions:
                bank = Bank(model.vocabulary, self.catalog.questions)
                held = Version(name, model, bank, Learners(self._channel, model, bank, self._settings))
                self._built[name] = held
            return held

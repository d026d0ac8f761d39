"""A family's models in a server's memory."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from cachetools import LRUCache

from waypost_registry.manifest import Manifest
from waypost_registry.registry import Registry
from waypost_runtime.errors import ServiceError, failed_precondition

Model = TypeVar("Model")

_log = logging.getLogger(__name__)


class LoadedModels(Generic[Model]):
    """Follows promotions without a restart, and keeps a few other versions for requests that name them."""

    def __init__(
        self, registry: Registry, family: str, format_version: int, load: Callable[[Path, Manifest], Model]
    ) -> None:
        self._registry = registry
        self._family = family
        self._format_version = format_version
        self._load = load
        self._live: tuple[str | None, Model | None] = (None, None)
        self._loaded: LRUCache[str, Model] = LRUCache(4)
        self._loading = threading.Lock()

    def get(self, model: str = "") -> Model | None:
        """The named version or model, else the live one. None if nothing is live."""
        if model:
            version = self._registry.resolve(self._family, model)
            with self._loading:
                return self._model(version)
        live = self._registry.live_version(self._family)
        # While one call loads a promoted model, the others keep answering with the old one.
        if live and live != self._live[0] and self._loading.acquire(blocking=self._live[1] is None):
            try:
                self._live = (live, self._model(live))
            except ServiceError:
                if self._live[1] is None:
                    raise
                _log.exception("the promoted model is refused; the old one keeps serving", extra={"version": live})
                self._live = (live, self._live[1])
            finally:
                self._loading.release()
        return self._live[1]

    def _model(self, version: str) -> Model:
        if version not in self._loaded:
            manifest = self._registry.verified(version)
            if manifest.format_version > self._format_version:
                raise failed_precondition(f"model {version} was made by a newer Waypost")
            self._loaded[version] = self._load(self._registry.folder(version), manifest)
        return self._loaded[version]

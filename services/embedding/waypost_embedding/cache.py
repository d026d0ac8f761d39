"""Vectors that were computed before. Both caches hold a text's hash, never the text."""

import threading
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl
import xxhash
from cachetools import LRUCache
from numpy.typing import NDArray

from waypost_storage.database import Database

Vector = NDArray[np.float32]


class VectorStore:
    """Survives a restart. Past its size, it drops the vectors that were stored first."""

    def __init__(self, database: Database, size: int) -> None:
        self._database = database
        self._size = size

    def read(self, keys: list[str]) -> dict[str, Vector]:
        with self._database.reading() as stored:
            rows = stored.rows("SELECT digest, vector FROM embedding_vectors WHERE digest = ANY(:keys)", keys=keys)
        return {key: np.frombuffer(vector, "<f4") for key, vector in rows}

    def write(self, vectors: Mapping[str, Vector]) -> None:
        with self._database.writing() as stored:
            newest = stored.value("SELECT max(serial) FROM embedding_vectors") or 0
            rows = {
                "digest": list(vectors),
                "vector": [vector.astype("<f4").tobytes() for vector in vectors.values()],
                "serial": range(newest + 1, newest + 1 + len(vectors)),
            }
            stored.upsert("embedding_vectors", pl.DataFrame(rows), "(digest) DO NOTHING")
            stored.change("DELETE FROM embedding_vectors WHERE serial <= :old", old=newest + len(vectors) - self._size)


class VectorCache:
    """The vectors that were used last, in memory, in front of the store."""

    def __init__(self, size: int, store: VectorStore) -> None:
        self._recent: LRUCache[str, Vector] = LRUCache(size)
        self._store = store
        self._lock = threading.Lock()

    def vectors(
        self, variant: str, texts: Sequence[str], encode: Callable[[list[str]], NDArray[np.float32]], store: bool
    ) -> list[Vector]:
        """Encodes each unknown text once. `variant` names whatever else the vectors depend on."""
        keys = {text: xxhash.xxh3_128_hexdigest(f"{variant}\n{text}".encode()) for text in texts}
        with self._lock:
            found = {key: self._recent[key] for key in keys.values() if key in self._recent}
        wanted = [key for key in keys.values() if store or key not in found]
        stored = self._store.read(wanted) if wanted else {}
        found |= stored
        if unknown := [text for text, key in keys.items() if key not in found]:
            # Copied, since one row would keep its whole batch in memory.
            found |= {keys[text]: vector.copy() for text, vector in zip(unknown, encode(unknown), strict=True)}
        with self._lock:
            self._recent.update((key, found[key]) for key in wanted)
        if store and len(stored) < len(found):
            self._store.write({key: vector for key, vector in found.items() if key not in stored})
        return [found[keys[text]] for text in texts]

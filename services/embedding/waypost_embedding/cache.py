import threading
from collections.abc import Callable, Sequence

import numpy as np
import xxhash
from cachetools import LRUCache
from numpy.typing import NDArray


class VectorCache:
    """The vectors that were used last. It holds a text's hash, never the text."""

    def __init__(self, size: int) -> None:
        self._vectors: LRUCache[tuple[str, bytes], NDArray[np.float32]] = LRUCache(size)
        self._lock = threading.Lock()

    def vectors(
        self, variant: str, texts: Sequence[str], encode: Callable[[list[str]], NDArray[np.float32]]
    ) -> list[NDArray[np.float32]]:
        """Encodes each unknown text once. `variant` names whatever else the vectors depend on."""
        keys = {text: (variant, xxhash.xxh3_128_digest(text.encode())) for text in texts}
        with self._lock:
            found = {text: self._vectors[key] for text, key in keys.items() if key in self._vectors}
        if unknown := [text for text in keys if text not in found]:
            # Copied, since one row would keep its whole batch in memory.
            fresh = {text: vector.copy() for text, vector in zip(unknown, encode(unknown), strict=True)}
            with self._lock:
                self._vectors.update((keys[text], vector) for text, vector in fresh.items())
            found |= fresh
        return [found[text] for text in texts]

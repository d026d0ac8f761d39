"""The nearest of many vectors."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.intp]

_READ_WHOLE, _SAMPLE, _AXES = 10_000, 5000, 48


def best(scores: Floats, count: int) -> Ints:
    """The places of the highest scores, highest first."""
    places = np.arange(len(scores))
    if len(scores) > 64 * count:  # The best of a sample sets a floor, which spares a partition of them all.
        places = np.flatnonzero(scores >= np.partition(scores[::16], -count)[-count].clip(1e-9))
    return places[np.argsort(-scores[places], kind="stable")[:count]]


class VectorIndex:
    """Many vectors are first compared along their principal axes, which is an eighth of the reading."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors, self._axes, self._coarse = vectors, None, vectors
        if len(vectors) > _READ_WHOLE:
            sample = vectors[:: len(vectors) // _SAMPLE].astype(np.float32)
            self._axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -_AXES:]
            self._coarse, self._vectors = vectors @ self._axes, vectors.astype(np.float16)

    def rough_cosines(self, query: Floats) -> Floats:
        if not self._vectors.size:
            return np.zeros(len(self._vectors), np.float32)
        # A matrix product would wake BLAS's threads, and wait for them whenever a core is busy.
        return np.asarray(np.vecdot(self._coarse, query if self._axes is None else query @ self._axes))

    def cosines(self, query: Floats, rows: Ints) -> Floats:
        return self._vectors[rows].astype(np.float32) @ query if self._vectors.size else np.zeros(len(rows), np.float32)

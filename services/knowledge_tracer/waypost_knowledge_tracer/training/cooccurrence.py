"""Vectors and groups for things that turn up near one another: questions in histories, or words in sentences."""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2

from waypost_knowledge_tracer.answers import Floats, Ints

_WINDOW = 5
_ROUNDS = 4


def nearness_vectors(sequences: Ints, items: Ints, size: int, width: int) -> Floats:
    """[size, width], of length 1 or 0: the leading eigenvectors of how often two items of a sequence stand close."""
    lags = range(1, _WINDOW + 1)
    near = [(sequences[lag:] == sequences[:-lag]) & (items[lag:] != items[:-lag]) for lag in lags]
    later = np.concatenate([items[lag:][kept] for lag, kept in zip(lags, near, strict=True)])
    earlier = np.concatenate([items[:-lag][kept] for lag, kept in zip(lags, near, strict=True)])
    counts = sparse.csr_array((np.ones(len(later), np.float32), (later, earlier)), shape=(size, size))
    counts = (counts + counts.T).sqrt()
    degrees: Floats = counts.sum(1)
    scale = sparse.diags_array(1 / np.sqrt(degrees + degrees.mean() + 1))
    graph = scale @ counts @ scale
    vectors = np.random.default_rng(0).standard_normal((size, width), np.float32)
    for _ in range(_ROUNDS):
        vectors = np.linalg.qr(graph @ (graph @ vectors))[0]
    vectors = np.pad(graph @ vectors, ((0, 0), (0, width - vectors.shape[1])))
    unit: Floats = (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    return unit


def clusters(vectors: Floats, count: int) -> Ints:
    if len(vectors) <= count:
        return np.arange(len(vectors))
    with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
        return kmeans2(vectors, count, iter=8, minit="points", rng=0)[1].astype(int)

"""Shrinks the encoder's vectors to the directions in which this catalogue's videos differ most."""

import numpy as np

from waypost_pal.histories import Floats


def topics_of(vectors: Floats, width: int) -> Floats:
    """[videos, width], of unit length; zeros for a video without text."""
    topics = np.zeros((len(vectors), width), np.float32)
    has_text = vectors.any(1)
    if has_text.sum() > 1:
        centred = vectors[has_text] - vectors[has_text].mean(0)
        directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :width]
        topics[has_text, : directions.shape[1]] = centred @ directions
    unit: Floats = topics / np.maximum(np.linalg.norm(topics, axis=1, keepdims=True), 1e-4)
    return unit

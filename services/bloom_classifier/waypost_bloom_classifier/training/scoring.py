"""Calibrates a network's outputs, and measures its levels against labels."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from waypost_bloom_classifier.levels import LEVELS
from waypost_bloom_classifier.networks import Calibration, Floats

_FEWEST_OF_A_KIND, _BINS = 10, 10


def calibration_of(logits: Floats, labels: Floats) -> Calibration:
    """An output with too few held-out examples stays as it is. So does the last, whose examples are made up."""
    lines = []
    for own, truth in zip(logits.T[:-1], labels.T, strict=False):
        enough = min(truth.sum(), (1 - truth).sum()) >= _FEWEST_OF_A_KIND
        fit = LogisticRegression(C=10).fit(own[:, None], truth) if enough else None
        lines.append((float(fit.coef_[0, 0]), float(fit.intercept_[0])) if fit and fit.coef_[0, 0] > 0 else (1.0, 0.0))
    return Calibration(slopes=[*(slope for slope, _ in lines), 1], intercepts=[*(shift for _, shift in lines), 0])


def figures(logits: Floats, labels: Floats) -> dict[str, float]:
    """F1 is over every level that applies, and its mean over the levels that occur."""
    logits, meant = logits[:, : len(LEVELS)], labels[:, : len(LEVELS)] > 0
    rows, top, said = np.arange(len(logits)), logits.argmax(1), logits > 0
    said[rows, top] = True
    scores = 2 * (said & meant).sum(0) / np.maximum(said.sum(0) + meant.sum(0), 1)
    chances = (0.5 + 0.5 * np.tanh(logits / 2)).ravel()
    excess = np.bincount(np.minimum(chances * _BINS, _BINS - 1).astype(int), chances - meant.ravel())
    return {
        "macro_f1": float(scores[meant.any(0)].mean()),
        "top_level": float(meant[rows, top].mean()),
        "calibration_error": float(np.abs(excess).sum() / len(chances)),
        **dict(zip(LEVELS, scores.tolist(), strict=True)),
    }

"""How well chances match scores. For the figures that need an outcome, half credit or more is right."""

import numpy as np
from scipy.stats import rankdata

from waypost_knowledge_tracer.answers import Floats

_BINS = 10


def figures(chances: Floats, scores: Floats) -> dict[str, float]:
    """The AUC is left out where all answers are right, or all wrong."""
    right, said = scores >= 0.5, chances >= 0.5
    rights, wrongs = int(right.sum()), int((~right).sum())
    wins = rankdata(chances)[right].sum() - rights * (rights + 1) / 2
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return ({"auc": float(wins / (rights * wrongs))} if rights and wrongs else {}) | {
        "accuracy": float((right == said).mean()),
        "rmse": float(np.sqrt(np.square(chances - scores).mean())),
        "mae": float(np.abs(chances - scores).mean()),
        "f1": float(2 * (right & said).sum() / max(rights + said.sum(), 1)),
        "calibration_error": float(np.abs(np.bincount(bins, chances - scores)).sum() / len(scores)),
    }

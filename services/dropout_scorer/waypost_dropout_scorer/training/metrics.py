"""How well scores match labels. Every figure is weighted, so it holds for all enrolments and not just those drawn."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from waypost_dropout_scorer.ledger import Floats
from waypost_dropout_scorer.training.labels import Labels

_BINS = 10


def auc(labels: Labels, scores: Floats) -> float | None:
    if labels.dropped.all() or not labels.dropped.any():
        return None
    return float(roc_auc_score(labels.dropped, scores, sample_weight=labels.weight))


def ranking_metrics(labels: Labels, scores: Floats) -> dict[str, float]:
    return {
        "auc": float(roc_auc_score(labels.dropped, scores, sample_weight=labels.weight)),
        "ap": float(average_precision_score(labels.dropped, scores, sample_weight=labels.weight)),
        "precision_top_10": _precision_at_top(labels, scores, 0.1),
    }


def _precision_at_top(labels: Labels, scores: Floats, share: float) -> float:
    """Equal scores share the last places, so the order of rows does not matter."""
    _, level = np.unique(-scores, return_inverse=True)
    seen, hits = (np.append(0, np.bincount(level, labels.weight * part).cumsum()) for part in (1, labels.dropped))
    return float(np.interp(share * seen[-1], seen, hits) / (share * seen[-1]))


def calibration_error(labels: Labels, chances: Floats) -> float:
    """The mean gap between predicted and observed rates, over ten bins of equal width."""
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, (chances - labels.dropped) * labels.weight)).sum() / labels.weight.sum())


def surely_better(labels: Labels, chances: Floats, others: Floats) -> bool:
    """Whether the log loss is lower by two standard errors, taken over learners since their examples go together."""
    ours, theirs = (np.where(labels.dropped, each, 1 - each).clip(1e-9) for each in (chances, others))
    gains = np.bincount(np.unique(labels.learner, return_inverse=True)[1], np.log(ours / theirs) * labels.weight)
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))

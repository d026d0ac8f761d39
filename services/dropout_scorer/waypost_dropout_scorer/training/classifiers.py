"""XGBoost, and the paper's logistic regression and deep network.

Each takes either a sample to stop on, and then finds how many rounds to train for, or that number of rounds.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xgboost
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from waypost_dropout_scorer.ledger import Flags, Floats, Ints
from waypost_dropout_scorer.networks import Dense, Network, Trees, compressed, dense_inputs
from waypost_dropout_scorer.training.tree_export import export_trees
from waypost_runtime.errors import invalid_argument

_BOOSTING = {
    "objective": "binary:logistic",
    "eta": 0.05,
    "max_depth": 4,
    "min_child_weight": 5,
    "colsample_bytree": 0.3,
    "subsample": 0.8,
    "lambda": 10,
    "max_bin": 64,
}
_MOST_TREES, _TREE_PATIENCE = 400, 30
_HIDDEN_LAYERS = (64, 32)
_MOST_EPOCHS, _EPOCH_PATIENCE = 100, 3


class Sample(NamedTuple):
    values: Floats
    dropped: Flags
    weight: Floats


Classifier = Callable[[Sample, Sample | int, Ints], tuple[Network, int]]


def boosted_trees(train: Sample, stop: Sample | int, topic_of_input: Ints) -> tuple[Network, int]:
    rate = float(np.average(train.dropped, weights=train.weight))
    parameters = _BOOSTING | {"base_score": rate}
    matrix = xgboost.QuantileDMatrix(train.values, train.dropped, weight=train.weight, max_bin=64)
    if isinstance(stop, int):
        booster = xgboost.train(parameters, matrix, stop)
    else:
        check = xgboost.QuantileDMatrix(stop.values, stop.dropped, weight=stop.weight, max_bin=64, ref=matrix)
        early = xgboost.callback.EarlyStopping(rounds=_TREE_PATIENCE, save_best=True)
        booster = xgboost.train(
            parameters, matrix, _MOST_TREES, evals=[(check, "check")], callbacks=[early], verbose_eval=False
        )
    return Trees(export_trees(booster, topic_of_input, float(np.log(rate / (1 - rate))))), booster.num_boosted_rounds()


def logistic_regression(train: Sample, stop: Sample | int, topic_of_input: Ints) -> tuple[Network, int]:
    scaling = _scaling(train.values)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=0.05, tol=1e-3).fit(dense_inputs(train.values, *scaling), *train[1:])
    return _dense(scaling, topic_of_input, [fitted.coef_.T], [fitted.intercept_]), 1


def deep_network(train: Sample, stop: Sample | int, topic_of_input: Ints) -> tuple[Network, int]:
    scaling = _scaling(train.values)
    inputs = dense_inputs(train.values, *scaling)
    batch = int(np.clip(len(inputs) // 50, 8, 256))
    network = MLPClassifier(_HIDDEN_LAYERS, alpha=0.3, batch_size=batch, random_state=np.random.RandomState(0))
    epochs, losses = [], []
    for epoch in range(stop if isinstance(stop, int) else _MOST_EPOCHS):
        network.partial_fit(inputs, train.dropped, sample_weight=train.weight, classes=[False, True])
        epochs.append(_dense(scaling, topic_of_input, network.coefs_, network.intercepts_))
        if not isinstance(stop, int):
            chances = network.predict_proba(dense_inputs(stop.values, *scaling))
            losses.append(log_loss(stop.dropped, chances, sample_weight=stop.weight, labels=[False, True]))
            if epoch - np.argmin(losses) >= _EPOCH_PATIENCE:
                break
    best = int(np.argmin(losses)) + 1 if losses else len(epochs)
    return epochs[best - 1], best


def _scaling(values: Floats) -> tuple[Floats, Floats]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be all missing.
        mean, scale = (np.nan_to_num(figure(compressed(values), axis=0)) for figure in (np.nanmean, np.nanstd))
    return mean, np.where(scale > 1e-4, scale, 1)


def _dense(scaling: tuple[Floats, Floats], topic_of_input: Ints, weights: list[Floats], biases: list[Floats]) -> Dense:
    topics = np.eye(topic_of_input.max() + 1, dtype=np.float32)[np.tile(topic_of_input, 2)]
    layers = [
        (matrix.astype(np.float32), bias.astype(np.float32)) for matrix, bias in zip(weights, biases, strict=True)
    ]
    return Dense(*scaling, topics, layers)


CLASSIFIERS: dict[str, Classifier] = {"xgboost": boosted_trees, "logistic": logistic_regression, "dnn": deep_network}


def classifier_named(name: str) -> Classifier:
    if name not in CLASSIFIERS:
        raise invalid_argument(f"there is no model {name!r}; choose from {', '.join(CLASSIFIERS)}")
    return CLASSIFIERS[name]

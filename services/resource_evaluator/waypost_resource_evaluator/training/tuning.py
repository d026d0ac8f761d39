"""The paper's protocol: split 8:1:1, search XGBoost's settings by Bayesian optimisation, choose by macro-F1."""

from typing import Any, NamedTuple

import numpy as np
import optuna
import xgboost
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from waypost_resource_evaluator.encodings import Floats
from waypost_resource_evaluator.rates import QUARTILES
from waypost_resource_evaluator.training.examples import Ints

Parameters = dict[str, Any]

_ROWS_A_THREAD = 5_000


class Tuned(NamedTuple):
    parameters: Parameters
    observed: Ints  # The test part's quartiles,
    predicted: Ints  # and what the chosen model says of them.


def scores(observed: Ints, predicted: Ints) -> dict[str, float]:
    """Macro averages, over the quartiles that occur."""
    precision, recall, f1, _ = precision_recall_fscore_support(observed, predicted, average="macro", zero_division=0)
    figures = {
        "accuracy": accuracy_score(observed, predicted),
        "precision": precision,
        "recall": recall,
        "macro_f1": f1,
    }
    return {name: float(figure) for name, figure in figures.items()}


def split(quartiles: Ints, seed: int) -> tuple[Ints, Ints, Ints]:
    """Training, validation and test rows, each with its share of every quartile. Seeds 0 to 9 test disjoint tenths."""
    shuffled = np.random.default_rng(seed // 10).permutation(len(quartiles))
    order = shuffled[np.argsort(quartiles[shuffled], kind="stable")]
    tenth = (np.arange(len(order)) - seed) % 10
    return order[tenth > 1], order[tenth == 1], order[tenth == 0]


def boost(inputs: Floats, quartiles: Ints, parameters: Parameters) -> xgboost.Booster:
    """Each quartile weighs the same, since ties can leave them unequal and the score is a macro average."""
    weight = len(quartiles) / QUARTILES / np.bincount(quartiles)[quartiles]
    threads = 1 if len(quartiles) < _ROWS_A_THREAD else 0
    fixed = {"objective": "multi:softprob", "num_class": QUARTILES, "max_bin": 32, "nthread": threads}
    settings = fixed | parameters
    rounds = settings.pop("rounds")
    return xgboost.train(settings, xgboost.DMatrix(inputs, quartiles, weight=weight, nthread=threads), rounds)


def tune(inputs: Floats, quartiles: Ints, trials: int, seed: int = 0) -> Tuned:
    train, validation, test = split(quartiles, seed)

    def macro_f1(trial: optuna.Trial) -> float:
        trial.suggest_int("rounds", 10, 100, log=True)
        trial.suggest_int("max_depth", 2, 6)
        trial.suggest_float("eta", 0.03, 0.3, log=True)
        trial.suggest_float("min_child_weight", 0.5, 8, log=True)
        trial.suggest_float("lambda", 0.5, 30, log=True)
        trial.suggest_float("subsample", 0.6, 1)
        trial.suggest_float("colsample_bytree", 0.4, 1)
        booster = boost(inputs[train], quartiles[train], trial.params)
        return scores(quartiles[validation], booster.inplace_predict(inputs[validation]).argmax(1))["macro_f1"]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=max(trials // 3, 1), seed=seed)
    search = optuna.create_study(direction="maximize", sampler=sampler)
    search.optimize(macro_f1, n_trials=trials)
    best = boost(inputs[train], quartiles[train], search.best_params)
    return Tuned(search.best_params, quartiles[test], best.inplace_predict(inputs[test]).argmax(1))

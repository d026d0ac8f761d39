"""A published model: for each measure, a classifier for each fold of the resources.

A resource is always scored by the classifier that left its fold out. One that had seen its rate would repeat it, and
hide just the disagreements that are worth a look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xgboost
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from waypost_resource_evaluator.encodings import Encoder, Floats
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.rates import QUARTILES

FAMILY = "resources"
FORMAT_VERSION = 1
FOLDS = 5
_CARD = "model.json"


def folds_of(ids: Sequence[str]) -> NDArray[np.int64]:
    return np.array([xxhash.xxh3_64_intdigest(each.encode()) % FOLDS for each in ids], dtype=np.int64)


def inputs_of(vectors: Floats, axes: Floats, facts: Floats) -> Floats:
    return np.hstack([vectors @ axes, facts])


class Reliability(BaseModel, frozen=True):
    resources: int
    macro_f1: float
    beats_chance: bool


class Card(BaseModel, frozen=True):
    encoder: Encoder
    encoder_version: str
    reliabilities: dict[Measure, Reliability]


@dataclass(frozen=True)
class Predictor:
    axes: Floats  # The encodings' principal axes.
    boosters: list[xgboost.Booster]

    def weights(self, ids: Sequence[str], vectors: Floats, facts: Floats) -> Floats:
        """[resources, quartiles]"""
        inputs, folds = inputs_of(vectors, self.axes, facts), folds_of(ids)
        weights = np.zeros((len(ids), QUARTILES), np.float32)
        for fold in np.unique(folds):
            weights[folds == fold] = self.boosters[fold].inplace_predict(inputs[folds == fold])
        return weights


@dataclass(frozen=True)
class Model:
    card: Card
    predictors: dict[Measure, Predictor]

    def save(self, folder: Path) -> None:
        (folder / _CARD).write_text(self.card.model_dump_json(), encoding="utf-8")
        axes = {str(measure): np.ascontiguousarray(each.axes) for measure, each in self.predictors.items()}
        save_file(axes, folder / "axes.safetensors")
        for measure, predictor in self.predictors.items():
            for fold, booster in enumerate(predictor.boosters):
                booster.save_model(folder / f"{measure}-{fold}.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        card = Card.model_validate_json((folder / _CARD).read_bytes())
        axes = load_file(folder / "axes.safetensors")

        def boosters(measure: Measure) -> list[xgboost.Booster]:
            return [xgboost.Booster({"nthread": 1}, None, folder / f"{measure}-{fold}.json") for fold in range(FOLDS)]

        return cls(card, {measure: Predictor(axes[measure], boosters(measure)) for measure in card.reliabilities})

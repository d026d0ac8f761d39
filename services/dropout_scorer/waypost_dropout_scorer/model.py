"""A published dropout model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from waypost_dropout_scorer.features import Features
from waypost_dropout_scorer.ledger import Floats
from waypost_dropout_scorer.networks import Dense, Network, Trees

FAMILY = "dropout"
FORMAT_VERSION = 1
AT_RISK = 0.5
LATELY = "_lately"
_CARD = "model.json"
_OF_THE_LAST_DAYS = re.compile(r"(?!recency|elsewhere|cohort).*[._](\d+d|days_since|fading|fading_days|recent_share)")


def topic_of(name: str) -> str:
    """Figures of the learner's last days in the course are told apart from those of their whole time there."""
    return name.partition(".")[0] + (LATELY if _OF_THE_LAST_DAYS.fullmatch(name) else "")


def topics_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(topic_of, names)))


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds.astype(float))))


class Task(BaseModel, frozen=True):
    """What a model was taught, and from what."""

    silent_days: int | None
    """The silence that counted as dropping out; None if the platform supplied outcomes."""
    course_days: tuple[int, int]
    """The first and last day of a course at which it has seen a cut-off, counted from 0."""
    activities: list[str]
    pal_version: str = ""

    @property
    def prediction(self) -> str:
        if self.silent_days is None:
            return "Dropping out, as the platform's own outcomes define it"
        days = "day" if self.silent_days == 1 else f"{self.silent_days} days"
        return f"No activity in the course for the next {days}, without passing it"


class Card(BaseModel, frozen=True):
    task: Task
    inputs: list[str]
    slope: float
    intercept: float
    """Platt's calibration of the network's log-odds."""
    typical: list[float]
    """Each topic's mean contribution among learners who came in the last week. Reasons are measured from it."""
    norms: dict[str, tuple[float, int]]
    """Each feature's compressed mean among the same learners, and 1 if dropouts have more of it, or else -1."""


@dataclass(frozen=True)
class Model:
    card: Card
    network: Network

    def score(self, features: Features) -> tuple[Floats, Floats]:
        """The probabilities, and each topic's effect on their log-odds."""
        card = self.card
        parts = self.network.contributions(features.of(card.inputs))
        effects = (parts[:, :-1] - np.array(card.typical, dtype=np.float32)) * card.slope
        return logistic(parts.sum(1) * card.slope + card.intercept), effects

    def save(self, folder: Path) -> None:
        (folder / _CARD).write_text(self.card.model_dump_json(), encoding="utf-8")
        self.network.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        network = Trees.load(folder) if (folder / Trees.FILE).exists() else Dense.load(folder)
        return cls(Card.model_validate_json((folder / _CARD).read_bytes()), network)

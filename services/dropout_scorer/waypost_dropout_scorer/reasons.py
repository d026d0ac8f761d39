"""Chooses a score's reasons from the topics' effects on it, so that none repeats another or reads the wrong way."""

from typing import NamedTuple

import numpy as np

from waypost_dropout_scorer.features import Features
from waypost_dropout_scorer.ledger import LAPSED_DAYS, Floats
from waypost_dropout_scorer.model import AT_RISK, LATELY, Card, topic_of, topics_of
from waypost_dropout_scorer.networks import compressed
from waypost_dropout_scorer.wordings import wordings

MOST_REASONS = 3
_LEAST_EFFECT, _LEAST_CONTRARY_EFFECT = 0.05, 0.25  # In log-odds.
_OUTSIDE_THE_COURSE = ("elsewhere", "history")
_AMOUNTS = ("amount", "views", "answers", "watching", "activity")  # These say much the same, so only one is given.


class Reason(NamedTuple):
    text: str
    topic: str
    effect: float


class Explainer:
    def __init__(self, card: Card) -> None:
        known = wordings(card.task.activities)
        topics, self._wordings = list(known), list(known.values())
        self._topics = ["activity" if topic.startswith(("activity", "other")) else topic for topic in topics]
        self._amounts = np.flatnonzero(np.isin(self._topics, _AMOUNTS))
        self._names = [name for each in self._wordings for name in each.yardsticks + each.details]
        ends = np.cumsum([len(each.yardsticks + each.details) for each in self._wordings]).tolist()
        self._spans = list(map(slice, [0, *ends], ends))
        self._lately = np.array([topic_of(name).endswith(LATELY) for name in self._names])
        self._usual, self._direction = np.array([card.norms.get(name, (0, 0)) for name in self._names], np.float32).T
        self._yardsticks = np.array(
            [[name in each.yardsticks for each in self._wordings] for name in self._names], np.float32
        )
        self._less_is_worse = (self._direction @ self._yardsticks < 0).tolist()

        # A week's silence empties every figure of the last days, so what those add is the silence's doing.
        self._credits = np.zeros((3, len(topics_of(card.inputs)), len(topics)), np.float32)
        for number, source in enumerate(topics_of(card.inputs)):
            if (topic := source.removesuffix(LATELY)) in known:
                lapsed = topic if source == topic else "recency"
                absent = topic if topic in _OUTSIDE_THE_COURSE else "recency"
                self._credits[range(3), number, [topics.index(each) for each in (topic, lapsed, absent)]] = 1

    def reasons(self, features: Features, chances: Floats, effects: Floats) -> list[list[Reason]]:
        silence = features["recency.days"][:, None]
        lapsed, absent = silence >= LAPSED_DAYS, np.isnan(silence)
        of_recent, of_lapsed, of_absent = effects @ self._credits
        effects = np.where(absent, of_absent, np.where(lapsed, of_lapsed, of_recent))
        figures = np.where(lapsed & self._lately, np.nan, features.of(self._names))

        # Trees offset one feature against its neighbours, so an effect alone may say that fewer visits are better.
        leaning = (compressed(figures) - self._usual) * self._direction
        worse, better = (leaning > 0) @ self._yardsticks > 0, (leaning < 0) @ self._yardsticks > 0
        worse[:, :1] |= absent
        telling = np.where(effects > 0, worse, better) | ~self._yardsticks.any(0)

        agrees = (effects > 0) == ((chances >= AT_RISK) | (effects.sum(1) > 0))[:, None]
        size = np.abs(effects)
        telling &= size >= np.where(agrees, _LEAST_EFFECT, _LEAST_CONTRARY_EFFECT)
        strength = telling * (size + agrees * size.max(1, keepdims=True))
        amounts = strength[:, self._amounts]
        strength[:, self._amounts] = amounts * (np.arange(len(self._amounts)) == amounts.argmax(1)[:, None])
        chosen = np.argsort(-strength, axis=1, kind="stable")[:, :MOST_REASONS]
        effects = np.take_along_axis(effects * (strength > 0), chosen, 1)
        return list(map(self._of_one, figures.tolist(), chosen.tolist(), effects.tolist()))

    def _of_one(self, figures: list[float], topics: list[int], effects: list[float]) -> list[Reason]:
        """If nothing stands out, the last visit is given, with no effect."""
        reasons: list[Reason] = []
        for topic, effect in zip(topics, effects, strict=True):
            if effect or not reasons:
                only = "only " if effect > 0 and self._less_is_worse[topic] else ""
                text = self._wordings[topic].say(only, *figures[self._spans[topic]])
                reasons.append(Reason(text[0].upper() + text[1:], self._topics[topic], effect))
        return reasons

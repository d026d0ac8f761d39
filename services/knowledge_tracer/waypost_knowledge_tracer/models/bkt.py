"""Bayesian knowledge tracing (Corbett and Anderson 1995): a concept is known or not, and practice may teach it."""

from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints
from waypost_knowledge_tracer.bank import Bank, mean_by_owner
from waypost_knowledge_tracer.lanes import Lanes, Memory
from waypost_knowledge_tracer.models.tracer import Tracer


@dataclass(frozen=True)
class Bkt(Tracer):
    rates: Floats  # [concepts + 1, 4]: the chances of knowing at first, of learning, of a guess and of a slip

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        owners, concepts = bank.tags(answers.questions)
        known, _ = self.beliefs(Lanes(answers.learners[owners], concepts), concepts, answers.correct[owners], memory)
        _, _, guess, slip = self.rates.take(concepts, axis=0, mode="clip").T
        return mean_by_owner(known * (1 - slip) + (1 - known) * guess, owners)

    def beliefs(self, lanes: Lanes, concepts: Ints, correct: Floats, memory: Memory | None) -> tuple[Floats, Floats]:
        """The chance that each row's concept is known, before and after its answer is seen."""
        _, learn, guess, slip = self.rates.take(concepts, axis=0, mode="clip").T
        asked = np.isnan(correct)
        ratio = np.where(asked, 1, ((1 - slip) / guess) ** correct * (slip / (1 - guess)) ** (1 - correct))
        learn = np.where(asked, 0, learn)
        states = lanes.recall(self.rates.take(lanes.keys, axis=0, mode="clip")[:, :1].astype(float), memory, "known")
        before = np.empty(len(concepts))
        for rows in lanes.steps():
            known = before[rows] = states[: len(rows), 0]
            support = known * ratio[rows]
            # Held short of certainty, which no wrong answer could undo.
            states[: len(rows), 0] = 1 - np.maximum((1 - known) / (support + 1 - known) * (1 - learn[rows]), 1e-9)
        lanes.remember(states, memory, "known")
        return before, before * ratio / (before * ratio + 1 - before)

    def levels(self, bank: Bank, memory: Memory, time: float) -> Floats:
        levels: Floats = self.rates[:, 0].take(np.arange(len(bank.concepts)), mode="clip")
        for concept, (known,) in memory.get("known", {}).items():
            levels[concept] = known
        return levels

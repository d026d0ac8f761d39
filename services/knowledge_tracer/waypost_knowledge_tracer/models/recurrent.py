"""Networks that read a learner's answers in order. DKT and PDKT need nothing more."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints, run_starts, sigmoid
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.graphs import Graph
from waypost_knowledge_tracer.lanes import Memory
from waypost_knowledge_tracer.models.tracer import Tracer

_STEPS, _ROWS = 128, 2048  # of one run of a graph


def network_inputs(answers: Answers, bank: Bank) -> dict[str, Any]:
    """An element for each row. Concept 0 is an empty slot."""
    return {
        "questions": np.minimum(answers.questions, bank.known_questions),
        "concepts": np.minimum(bank.slots(answers.questions), bank.known_concepts) + 1,
        "scores": answers.scores.astype(np.float32),
        "seen": answers.seen.astype(np.float32),
    }


def by_size(lengths: Ints, rows: int) -> list[Ints]:
    """Cuts a list of sequences, sorted by length, into groups of about so many rows."""
    return np.split(np.arange(len(lengths)), run_starts(lengths.cumsum() // rows)[1:])


@dataclass(frozen=True)
class Recurrent(Tracer):
    """The graph takes a stretch of rows and a state, and gives their logits and the next state."""

    graph: Graph
    state_size: int

    def trace(self, answers: Answers, bank: Bank, memory: Memory | None = None) -> Floats:
        return sigmoid(self.logits(answers, network_inputs(answers, bank), memory))

    def logits(self, answers: Answers, inputs: dict[str, Any], memory: Memory | None) -> Floats:
        logits = np.empty(len(answers))
        if memory is None:
            starts, lengths = answers.spans()
            self._run(inputs, starts, lengths, np.zeros((len(starts), self.state_size), np.float32), logits)
            return logits
        # A row that only asks leaves a state that serves for further asking but not for further answers.
        state, answered = memory.setdefault("state", np.zeros((1, self.state_size), np.float32)), answers.seen.sum()
        self._run(inputs, np.array([0]), np.array([answered]), state, logits)
        self._run(inputs, np.array([answered]), np.array([len(answers) - answered]), state.copy(), logits)
        return logits

    def _run(self, inputs: dict[str, Any], starts: Ints, lengths: Ints, states: Floats, logits: Floats) -> None:
        order = lengths.argsort(kind="stable")
        for done in range(0, lengths.max(), _STEPS):
            order = order[lengths[order] > done]
            left = np.minimum(lengths[order] - done, _STEPS)
            for group in by_size(left, _ROWS):
                learners, steps = order[group], np.arange(left[group[-1]])
                inside = steps < left[group, None]
                rows = starts[learners, None] + done + np.minimum(steps, left[group, None] - 1)
                stretch = {name: values[rows] for name, values in inputs.items()}
                stretch["seen"] *= inside
                found, states[learners] = self.graph.run(**stretch, state=states[learners])
                logits[rows[inside]] = found[inside]

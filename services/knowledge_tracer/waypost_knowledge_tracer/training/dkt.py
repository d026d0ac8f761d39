"""DKT (Piech et al. 2015), and PDKT (Chen et al. 2018), which holds a concept at or below its prerequisites."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from waypost_encoders.training.dropout import Dropout
from waypost_knowledge_tracer.answers import Ints
from waypost_knowledge_tracer.models.recurrent import network_inputs
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.loop import Schedule
from waypost_knowledge_tracer.training.sequences import (
    SequenceNetwork,
    Stretch,
    concept_mean,
    export_recurrent,
    fit_in_turn,
    log_loss,
    recur,
)
from waypost_knowledge_tracer.training.task import Task
from waypost_runtime.errors import failed_precondition

_WIDTH = 64
_SCHEDULE = Schedule(epochs=4, rate=0.012, weight_decay=0.03, least_steps=200)
_PAIRS_A_STEP, _ORDER_WEIGHT = 64, 1.0


class _Dkt(SequenceNetwork):
    state_size = 2 * _WIDTH

    def __init__(self, task: Task, pairs: Ints) -> None:
        super().__init__()
        concepts = task.bank.known_concepts + 2
        self.said = nn.Embedding(concepts, 2 * _WIDTH, padding_idx=0)  # for any answer, and for its sign
        self.asked = nn.Embedding(concepts, _WIDTH + 1, padding_idx=0)  # the output layer, with its bias
        self.any_answer = nn.Linear(1, _WIDTH)
        self.any_concept = nn.Parameter(torch.zeros(_WIDTH + 1))
        self.said.weight.data *= 0.2
        self.asked.weight.data *= 0.05
        self.lstm, self.dropout = nn.LSTM(_WIDTH, _WIDTH, batch_first=True), Dropout(0.2, task.random)
        self._pairs = torch.from_numpy(pairs)

    def forward(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, state = self._hidden(stretch, state)
        return self._logits(hidden, stretch), state

    def loss(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, state = self._hidden(stretch, state)
        loss = log_loss(self._logits(hidden, stretch), stretch)
        if len(self._pairs):
            outputs = self.asked(self._pairs[torch.randperm(len(self._pairs))[:_PAIRS_A_STEP]].T) + self.any_concept
            later, needed = ((hidden @ each[:, :-1].T + each[:, -1]).sigmoid() for each in outputs)
            loss = loss + _ORDER_WEIGHT * ((later - needed).relu().mean(-1) * stretch.seen).sum()
        return loss, state

    def _hidden(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        said, sign = concept_mean(self.said, stretch.concepts), 2 * stretch.scores[..., None] - 1
        inputs = said[..., :_WIDTH] + sign * said[..., _WIDTH:] + self.any_answer(sign)
        hidden, state = recur(self.lstm, inputs, stretch.seen, state)
        return self.dropout(hidden), state

    def _logits(self, hidden: Tensor, stretch: Stretch) -> Tensor:
        outputs = concept_mean(self.asked, stretch.concepts) + self.any_concept
        return (hidden * outputs[..., :-1]).sum(-1) + outputs[..., -1]


def _fitted(task: Task, pairs: Ints) -> Iterator[Tracer]:
    network, features = _Dkt(task, pairs), np.zeros((len(task.answers), 1), np.float32)
    for _ in fit_in_turn(
        network, task, network_inputs(task.answers, task.bank) | {"features": features}, _SCHEDULE, task.random
    ):
        yield export_recurrent([network], features)


def dkt(task: Task) -> Iterator[Tracer]:
    return _fitted(task, np.empty((0, 2), int))


def pdkt(task: Task) -> Iterator[Tracer]:
    known = {concept: slot for slot, concept in enumerate(task.bank.concepts[: task.bank.known_concepts], 1)}
    pairs = [
        (known[later], known[needed]) for later, needed in task.prerequisites if later in known and needed in known
    ]
    if not pairs:
        raise failed_precondition("pdkt needs prerequisites between concepts that were practised; import some")
    return _fitted(task, np.array(sorted(pairs)))

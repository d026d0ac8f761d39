"""Trains and exports the networks that read a learner's answers in order."""

import io
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_knowledge_tracer.answers import Answers, Flags, Floats, Ints, spread
from waypost_knowledge_tracer.graphs import Graph
from waypost_knowledge_tracer.models.recurrent import Recurrent, by_size
from waypost_knowledge_tracer.training.loop import Objective, Schedule, descend
from waypost_knowledge_tracer.training.task import Task

_WINDOW = 64
_BATCH_ROWS = 1024


class Stretch(NamedTuple):
    """[learners, steps, ...]. A row that is not seen only asks, or is padding, and no seen row follows it."""

    questions: Tensor
    concepts: Tensor
    scores: Tensor
    seen: Tensor
    features: Tensor


class SequenceNetwork(nn.Module, ABC):
    state_size: int

    @abstractmethod
    def forward(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's logit from the seen rows before it, and the state after them."""

    def loss(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        """Summed over the seen rows; and the next state."""
        logits, state = self(stretch, state)
        return log_loss(logits, stretch), state


def log_loss(logits: Tensor, stretch: Stretch) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, stretch.scores, stretch.seen, reduction="sum")


def recur(lstm: nn.LSTM, inputs: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, the LSTM's output after the last seen row before it; and its next state, [learners, 2 x width]."""
    width = lstm.hidden_size
    hidden, cell = state[None, :, :width].contiguous(), state[None, :, width : 2 * width].contiguous()
    outputs, (_, cell) = lstm(inputs, (hidden, cell))
    outputs = torch.cat([state[:, None, :width], outputs], 1)
    if not lstm.training:  # In training, only padding follows a row that is not seen.
        counts = functional.pad(seen.cumsum(1), (1, 0)).long()
        outputs = outputs.gather(1, counts[..., None].expand(-1, -1, width))
    return outputs[:, :-1], torch.cat([outputs[:, -1], cell[0]], 1)


def concept_mean(table: nn.Embedding, concepts: Tensor) -> Tensor:
    """Row 0 of the table, for an empty slot, is zeros."""
    mean: Tensor = table(concepts).sum(-2) / (concepts > 0).sum(-1, keepdim=True)
    return mean


class Windows(Objective):
    """Histories cut into windows. Each starts from the state in which the one before it last ended."""

    def __init__(
        self, network: SequenceNetwork, answers: Answers, inputs: dict[str, Any], random: np.random.Generator
    ) -> None:
        super().__init__()
        self.network, self._inputs, self._random = network, inputs, random
        starts, lengths = answers.spans()
        owners, places = spread(np.zeros_like(starts), -(-lengths // _WINDOW))
        self._starts = starts[owners] + places * _WINDOW
        self._lengths = np.minimum(lengths[owners] - places * _WINDOW, _WINDOW)
        # State 0 is a newcomer's, and the last takes what no window will need.
        self._reads = np.where(places > 0, (places > 0).cumsum(), 0)
        self._writes = np.where(np.roll(places, -1) > 0, np.roll(self._reads, -1), -1)
        self._states = torch.zeros(self._reads.max() + 2, network.state_size)

    def fit(self, rows: Flags, schedule: Schedule, held: Flags | None = None) -> None:
        def check() -> float:
            return sum(self.loss(batch).item() for batch in checked)

        checked = [] if held is None else self._batches(held)
        descend(self, lambda: self._batches(rows), schedule, check if checked else None)

    def loss(self, batch: Ints) -> Tensor:
        lengths = self._lengths[batch, None]
        steps = np.arange(lengths.max())
        rows = self._starts[batch, None] + np.minimum(steps, lengths - 1)
        columns = {name: values[rows] for name, values in self._inputs.items()}
        columns["seen"] *= steps < lengths
        stretch = Stretch(**{name: torch.from_numpy(values) for name, values in columns.items()})
        loss, state = self.network.loss(stretch, self._states[self._reads[batch]])
        self._states[self._writes[batch]] = state.detach()
        return loss / _BATCH_ROWS

    def _batches(self, rows: Flags) -> list[Ints]:
        windows = self._random.permutation(rows[self._starts].nonzero()[0])
        windows = windows[(4 * np.log2(self._lengths[windows])).astype(int).argsort(kind="stable")]
        groups = by_size(self._lengths[windows], _BATCH_ROWS)
        return [windows[groups[index]] for index in self._random.permutation(len(groups))]


def fit_in_turn(
    network: SequenceNetwork, task: Task, inputs: dict[str, Any], schedule: Schedule, random: np.random.Generator
) -> Iterator[None]:
    """Pauses after fitting without the held-out learners, and again after a gentle pass over everyone."""
    windows = Windows(network, task.answers, inputs, random)
    windows.fit(~task.held, schedule, task.held)
    yield
    windows.fit(np.ones_like(task.held), Schedule(1, schedule.rate / 5, schedule.weight_decay))
    yield


class _Together(nn.Module):
    def __init__(self, networks: Sequence[SequenceNetwork]) -> None:
        super().__init__()
        self.networks, self._sizes = nn.ModuleList(networks), [network.state_size for network in networks]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        stretch, states = Stretch(*inputs[:-1]), inputs[-1].split(self._sizes, 1)  # type: ignore[no-untyped-call]
        logits, ends = zip(
            *(each(stretch, state) for each, state in zip(self.networks, states, strict=True)), strict=True
        )
        return torch.stack(logits).mean(0), torch.cat(ends, 1)


def export_recurrent(networks: Sequence[SequenceNetwork], features: Floats) -> Recurrent:
    """One graph, which gives the mean of the networks' logits."""
    size = sum(network.state_size for network in networks)
    numbers = torch.ones((2, 3), dtype=torch.int64)
    example = Stretch(numbers, numbers[..., None], numbers * 1.0, numbers * 1.0, torch.ones(2, 3, features.shape[1]))
    axes = {name: ["learners", "steps"] for name in Stretch._fields}
    axes |= {"concepts": ["learners", "steps", "slots"], "state": ["learners"]}
    return Recurrent(export(_Together(networks), [*example, torch.zeros(2, size)], axes), size)


def export(network: nn.Module, example: Sequence[Tensor], axes: dict[str, list[str]]) -> Graph:
    """`axes` names each input, in order, and its leading axes that may vary."""
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The tracing exporter is deprecated, and many times as fast.
        torch.onnx.export(
            network.eval(),
            tuple(example),
            graph,  # type: ignore[arg-type]
            input_names=list(axes),
            dynamic_axes={name: dict(enumerate(names)) for name, names in axes.items()},
            opset_version=20,
            dynamo=False,
        )
    return Graph(graph.getvalue())

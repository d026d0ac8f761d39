"""The one training loop."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from waypost_knowledge_tracer.answers import Flags, Floats, Ints

_WARM_UP = 0.05
_PATIENCE = 2


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    weight_decay: float = 0
    least_steps: int = 0  # A small data set gets more epochs.


class Objective(nn.Module, ABC):
    """Parameters, and what they are fitted to."""

    @abstractmethod
    def loss(self, batch: Ints) -> Tensor: ...


def descend(
    objective: Objective,
    batches: Callable[[], Sequence[Ints]],
    schedule: Schedule,
    check: Callable[[], float] | None = None,
) -> None:
    """AdamW at a rate that falls to zero. With `check`, a held-out loss, the best epoch is kept."""
    each = len(batches())
    epochs = max(schedule.epochs, math.ceil(schedule.least_steps / each))
    parameters = list(objective.parameters())
    optimizer = _AdamW(parameters, schedule.weight_decay)
    best: tuple[float, int, dict[str, Any] | None] = math.inf, 0, None
    for epoch in range(epochs):
        objective.train()
        for step, batch in enumerate(dealt := batches()):
            progress = (epoch + (step + 0.5) / len(dealt)) / epochs
            gradients = torch.autograd.grad(objective.loss(batch), parameters, materialize_grads=True)
            optimizer.step(gradients, schedule.rate * min(progress / _WARM_UP, 1 - progress))
        objective.eval()
        if check:
            with torch.no_grad():
                loss = check()
            if loss < best[0]:
                best = loss, epoch, copy.deepcopy(objective.state_dict())
            elif epoch - best[1] >= max(_PATIENCE, epochs // 4):
                break
    if best[2]:
        objective.load_state_dict(best[2])


class _AdamW:
    """torch's own kernel. Its optimizer classes import the compiler, which takes longer than a baseline's training."""

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float) -> None:
        self._parameters: list[Tensor] = [parameter.data for parameter in parameters]
        self._means, self._squares = ([torch.zeros_like(each) for each in self._parameters] for _ in range(2))
        self._steps, self._weight_decay = torch.zeros(()), weight_decay

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        self._steps += 1
        torch._fused_adamw_(
            self._parameters,
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            [self._steps] * len(gradients),
            lr=rate,
            beta1=0.9,
            beta2=0.99,
            weight_decay=self._weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


@contextmanager
def one_thread_each() -> Iterator[ThreadPoolExecutor]:
    """Matrices this small gain little from more threads, so the cores are shared out among jobs."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores) as workers:
            yield workers
    finally:
        torch.set_num_threads(cores)


def shuffled(rows: Ints, size: int, random: np.random.Generator) -> Callable[[], list[Ints]]:
    return lambda: np.array_split(random.permutation(rows), math.ceil(len(rows) / size))


def floats(values: Floats | Ints | Flags) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))


def array(values: Tensor) -> Floats:
    return values.detach().numpy().copy()

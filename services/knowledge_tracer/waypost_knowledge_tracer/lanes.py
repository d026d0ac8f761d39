"""Recurrences over many sequences at once, which can go on from where an earlier call stopped."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from waypost_knowledge_tracer.answers import Floats, Ints, run_starts

Memory = dict[str, Any]
"""What a model has made of one learner's answers so far. The model fills it and alone can read it."""

_KEY_BITS = 34  # a Bank's numbers stay below 2**33


class Lanes:
    """A lane holds one learner's rows with one key, such as a concept. A step takes the next row of every lane.

    Lanes are numbered longest first, so that those still going are always the first ones.
    """

    def __init__(self, learners: Ints, keys: Ints | None = None) -> None:
        keys = np.zeros_like(learners) if keys is None else keys
        pairs = learners << _KEY_BITS | keys
        order = pairs.argsort(kind="stable")
        starts = run_starts(pairs[order])
        lengths = np.concatenate([starts[1:], [len(order)]])[: len(starts)] - starts
        lanes = (-lengths).argsort(kind="stable").argsort()
        steps = np.arange(len(order)) - starts.repeat(lengths)
        bounds = np.concatenate([[0], np.bincount(steps).cumsum()])
        self._rows = np.empty_like(order)
        self._rows[bounds[steps] + lanes.repeat(lengths)] = order
        self._bounds: list[int] = bounds.tolist()
        self.first_rows = self._rows[: len(starts)]
        self.learners, self.keys = learners[self.first_rows], keys[self.first_rows]

    def __len__(self) -> int:
        return len(self.keys)

    def steps(self) -> Iterator[Ints]:
        """Each step's rows, which belong to lanes 0, 1, 2 and so on."""
        return (self._rows[start:end] for start, end in pairwise(self._bounds))

    def recall(self, fresh: Floats, memory: Memory | None, name: str) -> Floats:
        """Each lane's state: what the memory holds under that name, or else `fresh`."""
        states = np.empty((len(self), fresh.shape[-1]), fresh.dtype)
        states[:] = fresh
        if memory and (held := memory.get(name)):
            for lane, key in enumerate(self.keys.tolist()):
                if key in held:
                    states[lane] = held[key]
        return states

    def remember(self, states: Floats, memory: Memory | None, name: str) -> None:
        if memory is not None:
            memory.setdefault(name, {}).update(zip(self.keys.tolist(), map(np.copy, states), strict=True))

    def scan(self, kept: Floats, added: Floats, states: Floats) -> Floats:
        """Runs state = kept * state + added through each lane, in place. Returns the state before each row.

        One row at a time gives the same bits as all at once, so a cached learner and a batch agree.
        """
        kept, added = kept[self._rows], added[self._rows]
        packed = np.empty(added.shape, states.dtype)
        for start, end in pairwise(self._bounds):
            going = states[: end - start]
            packed[start:end] = going
            going *= kept[start:end]
            going += added[start:end]
        before = np.empty_like(packed)
        before[self._rows] = packed
        return before

    def resume(self, kept: Floats, added: Floats, memory: Memory | None, name: str) -> Floats:
        """A scan that starts from zero, or from the memory, and leaves its end there."""
        states = self.recall(np.zeros(added.shape[1], added.dtype), memory, name)
        before = self.scan(kept, added, states)
        self.remember(states, memory, name)
        return before

"""Masked-behaviour training of PAL, in two parts: until the held-out loss stalls, then to the end on every view."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from waypost_pal.histories import Flags, Histories, Ints, spread
from waypost_pal.tokens import FIRST_VIDEO, MASK, tokenize
from waypost_pal.training.config import PalConfig
from waypost_pal.training.muon import Muon
from waypost_pal.training.network import HIDDEN, Pal

_WARM_UP_STEPS = 30
_FEWEST_LAST_STEPS = 80
_FEWEST_BATCHES = 40  # small data gets smaller batches
_SMALLEST_BATCH = 128
_WATCHED_REACH = 256  # how far back watched videos are taken out of a sample's softmax
_MOST_HELD_OUT = 4096


class Pretraining:
    def __init__(self, network: Pal, config: PalConfig, histories: Histories, random: np.random.Generator) -> None:
        self._network, self._config, self._histories, self._random = network, config, histories, random
        self._first_views = histories.first_views()
        self._batch_views = np.clip(histories.lengths.sum() // _FEWEST_BATCHES, _SMALLEST_BATCH, config.batch_views)
        matrices = {layer.weight for layer in network.modules() if isinstance(layer, torch.nn.Linear)}
        self._muon = Muon(p for p in network.parameters() if p in matrices)
        others = [p for p in network.parameters() if p not in matrices]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True)
        self._average = copy.deepcopy(network).eval().requires_grad_(False)
        self._steps = 0

    def until_stalled(self, visible: Histories, held_out: Histories) -> Pal:
        """Trains on `visible` only. Returns the running average of the weights, which stands in for the final ones."""
        held_out = held_out[self._random.permutation(len(held_out))[:_MOST_HELD_OUT]]
        best = math.inf
        for epoch in range(1, self._config.max_epochs + 1):
            self._train(self._batches(visible), f"PAL, epoch {epoch}", lambda _: 1.0)
            loss = self._held_out_loss(held_out)
            stalled = loss > best * (1 - self._config.least_gain) and self._steps > 3 * _WARM_UP_STEPS
            if stalled or epoch * visible.lengths.sum() >= self._config.most_views:
                break
            best = min(best, loss)
        return self._average

    def finish(self) -> Pal:
        """Trains on every view while the learning rate falls to zero: for one epoch, or more on small data."""
        batches = self._batches(self._histories)
        while len(batches) < _FEWEST_LAST_STEPS:
            batches += self._batches(self._histories)
        self._train(batches, "PAL, finishing", lambda done: 1 - done)
        return self._network.eval()

    def _train(self, batches: list[tuple[Histories, Ints]], title: str, pace_at: Callable[[float], float]) -> None:
        config = self._config
        full_pace = math.sqrt(self._batch_views / config.batch_views)  # Smaller batches are noisier.
        averaged, current = list(self._average.parameters()), list(self._network.parameters())
        for number, (windows, history_starts) in enumerate(tqdm(batches, title, unit="batch", mininterval=0.5)):
            self._steps += 1
            pace = full_pace * pace_at(number / len(batches)) * min(1, self._steps / _WARM_UP_STEPS)
            bidirectional = self._random.random() < config.bidirectional_share
            loss = self._cloze_loss(windows) if bidirectional else self._next_view_loss(windows, history_starts)
            self._network.zero_grad()
            torch.autograd.backward(loss)
            self._adam.param_groups[0]["lr"] = pace * config.learning_rate
            self._adam.step()
            self._muon.step(pace * config.matrix_learning_rate, pace * config.learning_rate * config.weight_decay)
            with torch.no_grad():
                for mean, value in zip(averaged, current, strict=True):
                    mean.lerp_(value, min(1, 8 / self._steps))

    def _batches(self, histories: Histories) -> list[tuple[Histories, Ints]]:
        """Histories cut into windows at random places, and batched by length so that little is padding."""
        window, inputs = self._config.window, histories.lengths - 1
        shifts = np.where(inputs > window, self._random.integers(window, size=len(inputs)), 0)
        owners, numbers = spread(np.zeros_like(inputs), -(-(inputs + shifts) // window))
        cuts, history_starts = numbers * window - shifts[owners], histories.starts[owners]
        ends = history_starts + np.minimum(cuts + window, inputs[owners])
        windows = replace(histories, starts=history_starts + np.maximum(cuts, 0), ends=ends)
        order = np.argsort(windows.lengths + 2 * self._random.random(len(windows)))
        batches = np.split(order, np.flatnonzero(np.diff(windows.lengths[order].cumsum() // self._batch_views)) + 1)
        self._random.shuffle(batches)
        return [(windows[rows], history_starts[rows]) for rows in batches if len(rows)]

    def _tokens(self, windows: Histories) -> tuple[Tensor, Tensor, Tensor]:
        tokens, pauses, last = tokenize(windows, self._config.window, len(self._network.output_bias))
        return torch.from_numpy(tokens), torch.from_numpy(pauses), torch.from_numpy(last)

    def _cloze_loss(self, windows: Histories) -> Tensor:
        tokens, pauses, last = self._tokens(windows)
        slots = torch.arange(tokens.shape[1])
        masked = (torch.rand(tokens.shape) < self._config.mask_share) & (slots > 0) & (slots <= last[:, None])
        masked[0, last[0]] = True  # never an empty loss
        table = self._network.table()
        states = self._network.encode(table, tokens.masked_fill(masked, MASK), pauses, last)
        loss = functional.cross_entropy(self._network.logits(table, states[masked]), tokens[masked] - FIRST_VIDEO)
        return loss * self._config.mask_share  # so that a prediction weighs the same in both kinds of batch

    def _next_view_loss(self, windows: Histories, history_starts: Ints) -> Tensor:
        tokens, pauses, _ = self._tokens(windows)
        owners, places = windows.views()
        wanted: Flags = self._first_views[places + 1]
        owners, targets = owners[wanted], places[wanted] + 1
        table = self._network.table()
        states = self._network.predict_after(table, tokens, pauses).flatten(0, 1)
        states = states.index_select(0, torch.from_numpy(owners * tokens.shape[1] + targets - windows.starts[owners]))
        prefixes = replace(windows, starts=history_starts[owners], ends=targets)
        return _loss_among_unwatched(self._network.logits(table, states), prefixes)

    def _held_out_loss(self, prefixes: Histories) -> float:
        total, table = 0.0, self._average.table()
        for start in range(0, len(prefixes), 512):
            batch = prefixes[start : start + 512]
            states = self._average.predict_after(table, *self._tokens(batch))[:, 0]
            total += float(_loss_among_unwatched(self._average.logits(table, states), batch)) * len(batch)
        return total / len(prefixes)


def _loss_among_unwatched(logits: Tensor, prefixes: Histories) -> Tensor:
    """Watched videos are never recommended, so the model need not spend itself on learning to rank them low."""
    owners, places = replace(prefixes, starts=np.maximum(prefixes.starts, prefixes.ends - _WATCHED_REACH)).views()
    # Written past autograd: a hidden logit has no share of the softmax, so its gradient is zero anyway.
    logits.detach().numpy().reshape(-1)[owners * logits.shape[1] + prefixes.videos[places]] = HIDDEN
    targets = torch.from_numpy(prefixes.videos[prefixes.ends])
    return functional.cross_entropy(logits, targets, reduction="sum") / max(len(prefixes), 1)

"""Batches of windows, and the videos that compete in a batch's softmax. PAL and the baselines share them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from waypost_pal.histories import Floats, Histories, Ints, spread
from waypost_pal.transformer import WATCHED_REACH

HIDDEN = -1e4  # added to a score to take it out of a softmax
WARM_UP_STEPS = 30
FEWEST_LAST_STEPS = 80
_FEWEST_BATCHES, _SMALLEST_BATCH = 40, 128
_WHOLE_CATALOGUE, _DRAWN = 2048, 768


class Batch(NamedTuple):
    windows: Histories
    history_starts: Ints


def views_a_batch(histories: Histories, most: int) -> int:
    """Small data gets smaller batches."""
    return int(np.clip(histories.lengths.sum() // _FEWEST_BATCHES, _SMALLEST_BATCH, most))


def epoch_of(
    histories: Histories, window: int, views: int, random: np.random.Generator, passes: int = 1
) -> list[Batch]:
    """The histories cut into windows at random places, and batched by length so that next to nothing is padding."""
    inputs = np.tile(np.maximum(histories.lengths - 1, 0), passes)
    shifts = np.where(inputs > window, random.integers(window, size=len(inputs)), 0)
    owners, numbers = spread(np.zeros_like(inputs), -(-(inputs + shifts) // window))
    cuts, origins = numbers * window - shifts[owners], histories.starts[owners % len(histories)]
    ends = origins + np.minimum(cuts + window, inputs[owners])
    windows = replace(histories, starts=origins + np.maximum(cuts, 0), ends=ends)
    order = np.argsort(windows.lengths + 2 * random.random(len(windows)))
    batches = np.split(order, np.flatnonzero(np.diff(windows.lengths[order].cumsum() // (views * passes))) + 1)
    random.shuffle(batches)
    return [Batch(windows[rows], origins[rows]) for rows in batches if len(rows)]


@dataclass(frozen=True)
class Rivals:
    """A small catalogue competes whole. Of a large one, each drawn video stands for those that were not drawn."""

    videos: Ints  # ascending
    log_weights: Floats
    columns: Ints  # each video's place among the rivals, or -1

    @classmethod
    def everyone(cls, video_count: int) -> Self:
        return cls(np.arange(video_count), np.zeros(video_count, np.float32), np.arange(video_count))

    @classmethod
    def drawn(cls, needed: Ints, video_count: int, random: np.random.Generator) -> Self:
        if video_count <= _WHOLE_CATALOGUE:
            return cls.everyone(video_count)
        videos = np.union1d(needed, random.choice(video_count, _DRAWN, replace=False))
        log_weights, columns = (
            np.full(len(videos), math.log(video_count / _DRAWN), np.float32),
            np.full(video_count, -1),
        )
        columns[videos] = np.arange(len(videos))
        log_weights[columns[needed]] = 0
        return cls(videos, log_weights, columns)

    def loss_among_unwatched(self, logits: Tensor, prefixes: Histories) -> Tensor:
        """Watched videos are never recommended, so a model need not spend itself on learning to rank them low."""
        owners, places = replace(prefixes, starts=np.maximum(prefixes.starts, prefixes.ends - WATCHED_REACH)).views()
        watched = self.columns[prefixes.videos[places]]
        cells = torch.as_tensor((owners * logits.shape[1] + watched)[watched >= 0], device=logits.device)
        # Written past autograd: a hidden logit has no share of the softmax, so its gradient is zero anyway.
        logits.detach().view(-1).index_fill_(0, cells, HIDDEN)
        targets = torch.as_tensor(self.columns[prefixes.videos[prefixes.ends]], device=logits.device)
        return functional.cross_entropy(logits, targets, reduction="sum") / max(len(prefixes), 1)

"""BERT4Rec (Sun et al. 2019): a bidirectional Transformer that fills in masked videos, known by their ids alone."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from waypost_pal.histories import Flags, Histories, Ints
from waypost_pal.studies.baseline import Baseline, Recipe, embeddings

_BLOCKS, _HEADS = 2, 4
_MASK_SHARE = 0.3


class Bert4Rec(Baseline):
    recipe = Recipe(window=16, dropout=0.1, learning_rate=0.015, matrix_learning_rate=0.02, passes=3)

    def __init__(self, training: Histories, video_count: int) -> None:
        width = self.recipe.width
        super().__init__(video_count, width)
        self.mask = nn.Parameter(torch.randn(width) * 0.1)
        self.positions = embeddings(self.recipe.window + 1, width, sparse=False)
        self.norm, self.dropout = nn.LayerNorm(width), self.recipe.new_dropout()
        self.blocks = nn.ModuleList()
        for _ in range(_BLOCKS):
            block = nn.TransformerEncoderLayer(width, _HEADS, 4 * width, 0, "gelu", batch_first=True)
            block.dropout1 = block.dropout2 = self.dropout  # type: ignore[assignment]
            self.blocks.append(block)
        self.output = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))

    def next_states(self, prefixes: Histories) -> Tensor:
        windows = replace(prefixes, starts=np.maximum(prefixes.starts, prefixes.ends - self.recipe.window))
        places = _newest_first(windows)
        return self._fill_in(windows, places, places == windows.ends[:, None])

    def samples(self, windows: Histories, history_starts: Ints) -> tuple[Tensor, Histories]:
        """The view after a window is always masked, as it is in use; the others by chance."""
        places = _newest_first(windows)
        masked = (torch.rand(places.shape).numpy() < _MASK_SHARE) & (places >= windows.starts[:, None])
        masked[:, 0] = True
        before = replace(windows, starts=history_starts[masked.nonzero()[0]], ends=places[masked])
        return self._fill_in(windows, places, masked), before

    def _fill_in(self, windows: Histories, places: Ints, masked: Flags) -> Tensor:
        padding, is_masked = places < windows.starts[:, None], self.tensor(masked)
        videos = self.videos(self.tensor(np.where(padding | masked, 0, windows.videos.take(places, mode="clip"))))
        states = torch.where(is_masked[..., None], self.mask, videos) + self.positions.weight[: places.shape[1]]
        states = self.dropout(self.norm(states))
        for block in self.blocks:
            states = block(states, src_key_padding_mask=self.tensor(padding))
        filled: Tensor = self.output(states[is_masked])
        return filled


def _newest_first(windows: Histories) -> Ints:
    """[windows, length]: the place after each window, then its views', and then padding."""
    return windows.ends[:, None] - np.arange(windows.lengths.max() + 1)

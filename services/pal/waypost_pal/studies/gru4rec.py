"""GRU4Rec (Hidasi et al. 2016), with the shared input and output embeddings of its 2018 version."""

from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from waypost_pal.histories import Histories, Ints
from waypost_pal.studies.baseline import Baseline, Recipe, every_prefix


class Gru4Rec(Baseline):
    recipe = Recipe(window=32, dropout=0.2, learning_rate=0.015, matrix_learning_rate=0.04)

    def __init__(self, training: Histories, video_count: int) -> None:
        super().__init__(video_count, self.recipe.width)
        self.gru = nn.GRU(self.recipe.width, self.recipe.width, batch_first=True)
        self.dropout = self.recipe.new_dropout()

    def next_states(self, prefixes: Histories) -> Tensor:
        windows = replace(prefixes, starts=np.maximum(prefixes.starts, prefixes.ends - self.recipe.window))
        return self._read(windows)[self.tensor(np.arange(len(windows))), self.tensor(windows.lengths - 1)]

    def samples(self, windows: Histories, history_starts: Ints) -> tuple[Tensor, Histories]:
        owners, places = windows.views()
        states = self._read(windows)[self.tensor(owners), self.tensor(places - windows.starts[owners])]
        return states, every_prefix(windows, history_starts)

    def _read(self, windows: Histories) -> Tensor:
        """[windows, length, width]. A short window repeats its last view, which no earlier state can see."""
        places = np.minimum(windows.starts[:, None] + np.arange(windows.lengths.max()), windows.ends[:, None] - 1)
        states: Tensor = self.dropout(self.gru(self.dropout(self.videos(self.tensor(windows.videos[places]))))[0])
        return states

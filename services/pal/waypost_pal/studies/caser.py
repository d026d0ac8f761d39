"""Caser (Tang and Wang 2018): convolutions over the last views' embeddings, beside an embedding of the learner."""

import torch
from torch import Tensor, nn

from waypost_pal.histories import NO_VIDEO, Histories, Ints
from waypost_pal.studies.baseline import Baseline, Recipe, embeddings, every_prefix

_ORDER = 5  # the views that it reads
_HORIZONTAL_FILTERS = 16  # of each height
_VERTICAL_FILTERS = 4


class Caser(Baseline):
    recipe = Recipe(window=4, dropout=0.3, learning_rate=0.01, matrix_learning_rate=0.02)

    def __init__(self, training: Histories, video_count: int) -> None:
        width = self.recipe.width
        super().__init__(video_count, 2 * width)
        self.inputs = embeddings(video_count + 1, width)  # The first row stands for no video.
        self.history_starts = training.starts
        # From zero, so that a learner without training views adds nothing to the scores.
        self.learners = embeddings(len(training), width, spread=0)
        # Each filter spans the whole width, so it is a linear layer over every stretch of its height.
        self.horizontal = nn.ModuleList(nn.Linear(tall * width, _HORIZONTAL_FILTERS) for tall in range(1, _ORDER + 1))
        self.vertical = nn.Linear(_ORDER, _VERTICAL_FILTERS)
        self.dropout = self.recipe.new_dropout()
        self.dense = nn.Linear(_ORDER * _HORIZONTAL_FILTERS + width * _VERTICAL_FILTERS, width)

    def next_states(self, prefixes: Histories) -> Tensor:
        image = self.inputs(self.tensor(prefixes.latest(_ORDER)[0] - NO_VIDEO))  # [prefixes, order, width]
        found = [self.vertical(image.mT).flatten(1)]
        for shifts, filters in enumerate(self.horizontal):
            stretches = torch.cat([image[:, row : row + _ORDER - shifts] for row in range(shifts + 1)], 2)
            found.append(filters(stretches).amax(1).relu())
        sequence = self.dense(self.dropout(torch.cat(found, 1))).relu()
        learners = self.learners(self.tensor(self.history_starts.searchsorted(prefixes.starts)))
        return torch.cat([sequence, self.dropout(learners)], 1)

    def samples(self, windows: Histories, history_starts: Ints) -> tuple[Tensor, Histories]:
        prefixes = every_prefix(windows, history_starts)
        return self.next_states(prefixes), prefixes

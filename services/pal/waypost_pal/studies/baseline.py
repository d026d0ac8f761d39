"""What a neural baseline gives the training loop that all of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from waypost_encoders.training.dropout import Dropout
from waypost_pal.histories import Histories, Ints


@dataclass(frozen=True)
class Recipe:
    """Chosen on the validation views of mooccube, and the same for any data."""

    window: int  # the consecutive views that are learned from together
    dropout: float
    learning_rate: float  # Adam, for embeddings, biases and norms
    matrix_learning_rate: float  # Muon, for the other weights
    passes: int = 1  # over the views, in one epoch
    width: int = 64
    batch_views: int = 1024
    weight_decay: float = 0.02

    def new_dropout(self) -> Dropout:
        return Dropout(self.dropout, np.random.default_rng(torch.initial_seed()))


class Baseline(nn.Module, ABC):
    """A video's score is its row of `videos` times a state, plus its bias."""

    recipe: Recipe

    def __init__(self, video_count: int, state_width: int) -> None:
        super().__init__()
        self.videos = embeddings(video_count, state_width)
        self.bias = embeddings(video_count, 1, spread=0)

    @abstractmethod
    def next_states(self, prefixes: Histories) -> Tensor:
        """[prefixes, width]: the state that predicts the view after each."""

    @abstractmethod
    def samples(self, windows: Histories, history_starts: Ints) -> tuple[Tensor, Histories]:
        """States [samples, width] for views in the windows or just after, and the history before each such view."""

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.bias.weight.device)


def embeddings(count: int, width: int, spread: float = 0.1, sparse: bool = True) -> nn.Embedding:
    table = nn.Embedding(count, width, sparse=sparse)
    nn.init.normal_(table.weight, std=spread)
    return table


def every_prefix(windows: Histories, history_starts: Ints) -> Histories:
    """The whole history up to each view in the windows."""
    owners, places = windows.views()
    return replace(windows, starts=history_starts[owners], ends=places + 1)

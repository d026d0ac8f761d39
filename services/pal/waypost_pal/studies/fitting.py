"""Trains any neural baseline with the advantages that PAL has, so that the tables compare models and not recipes.

Those are Muon, a softmax without the watched videos, and a last stretch on every view as the learning rate falls.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_pal.histories import Floats, Histories
from waypost_pal.studies.baseline import Baseline
from waypost_pal.studies.runs import AfterEpoch, Task
from waypost_pal.training.muon import Muon
from waypost_pal.training.protocols import Scorer
from waypost_pal.training.sampling import FEWEST_LAST_STEPS, WARM_UP_STEPS, Batch, Rivals, epoch_of, views_a_batch

_MOST_EPOCHS = 20
_MOST_VIEWS = 5_000_000  # no new epoch begins after this many
_PATIENCE = 2  # epochs without a gain
_LEAST_GAIN = 0.002  # in held-out NDCG@10


def fit_baseline(kind: Callable[[Histories, int], Baseline], task: Task, seed: int, after_epoch: AfterEpoch) -> Scorer:
    torch.manual_seed(seed)
    histories = task.corpus.histories
    network = kind(histories, len(task.corpus.library.ids)).to("cuda" if torch.cuda.is_available() else "cpu")
    training = _Training(network, histories, np.random.default_rng(seed))
    best, best_epoch = -math.inf, 0
    for epoch in range(1, _MOST_EPOCHS + 1):
        figure = after_epoch(training.train(training.batches(task.visible), falling=False), training.scores)
        if figure > best + _LEAST_GAIN or training.steps < 3 * WARM_UP_STEPS:
            best, best_epoch = figure, epoch
        if epoch - best_epoch >= _PATIENCE or epoch * task.visible.lengths.sum() >= _MOST_VIEWS:
            break
    last: list[Batch] = []
    while len(last) < max(FEWEST_LAST_STEPS, training.steps // 5):
        last += training.batches(histories)
    training.train(last, falling=True)
    return training.scores


class _Training:
    def __init__(self, network: Baseline, histories: Histories, random: np.random.Generator) -> None:
        self._network, self._recipe, self._random = network, network.recipe, random
        self._first_views = histories.first_views()
        self._batch_views = views_a_batch(histories, self._recipe.batch_views)
        # Only the rows that a batch touches are updated, so a step costs the same whatever the catalogue's size.
        tables = [layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding) and layer.sparse]
        embedded = {layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding)}
        others = [weights for weights in network.parameters() if weights not in embedded.intersection(tables)]
        matrices = {weights for weights in others if weights.dim() == 2 and weights not in embedded}
        self._muon = Muon(weights for weights in others if weights in matrices)
        self._adams = [
            torch.optim.SparseAdam(tables, betas=(0.9, 0.98)),
            torch.optim.Adam([weights for weights in others if weights not in matrices], betas=(0.9, 0.98), fused=True),
        ]
        self.steps = 0

    def batches(self, histories: Histories) -> list[Batch]:
        return epoch_of(histories, self._recipe.window, self._batch_views, self._random, self._recipe.passes)

    def train(self, batches: list[Batch], falling: bool) -> float:
        """Returns the mean loss."""
        recipe, losses = self._recipe, []
        self._network.train()
        for number, batch in enumerate(batches):
            self.steps += 1
            pace = math.sqrt(self._batch_views / recipe.batch_views) * min(1, self.steps / WARM_UP_STEPS)
            pace *= 1 - falling * number / len(batches)
            loss = self._loss(*self._network.samples(*batch))
            self._network.zero_grad()
            torch.autograd.backward(loss)
            for adam in self._adams:
                adam.param_groups[0]["lr"] = pace * recipe.learning_rate
                adam.step()
            self._muon.step(pace * recipe.matrix_learning_rate, pace * recipe.learning_rate * recipe.weight_decay)
            losses.append(loss.detach())
        return float(torch.stack(losses).mean())

    @torch.no_grad()
    def scores(self, prefixes: Histories) -> Floats:
        network = self._network.eval()
        logits = functional.linear(network.next_states(prefixes), network.videos.weight, network.bias.weight[:, 0])
        return logits.cpu().numpy()

    def _loss(self, states: Tensor, prefixes: Histories) -> Tensor:
        network, wanted = self._network, self._first_views[prefixes.ends]
        states, prefixes = states[network.tensor(wanted)], prefixes[wanted]
        rivals = Rivals.drawn(prefixes.videos[prefixes.ends], network.videos.num_embeddings, self._random)
        rows = network.tensor(rivals.videos)
        bias = network.bias(rows)[:, 0] + network.tensor(rivals.log_weights)
        return rivals.loss_among_unwatched(functional.linear(states, network.videos(rows), bias), prefixes)

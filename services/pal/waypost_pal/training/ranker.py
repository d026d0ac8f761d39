"""A small network that scores each shortlisted video from its evidence."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_pal.features import PRIOR_CHANNEL
from waypost_pal.training.config import RankerConfig
from waypost_pal.training.examples import Examples
from waypost_pal.training.sampling import HIDDEN

_WARM_UP_STEPS = 20
_SAMPLE = 2000  # examples that set each channel's scale


class Ranker(nn.Module):
    """Learns a correction to the votes that made the shortlist, so a handful of examples leave it sensible."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, examples: Examples, random: np.random.Generator) -> None:
        super().__init__()
        of_videos, of_history = examples.shortlists.of_videos, examples.shortlists.of_history
        sample = torch.from_numpy(of_videos[:: len(examples) // _SAMPLE + 1]).float().flatten(0, 1)
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("spread", sample.std(0) + 0.1)
        self.video = _linear(of_videos.shape[2], width, random)
        self.history = _linear(of_history.shape[1], width, random)
        self.hidden = _linear(width, width // 2, random)
        self.score = _linear(width // 2, 1, random)

    def forward(self, of_videos: Tensor, of_history: Tensor, kept: Tensor | None = None) -> Tensor:
        """[batch, shortlist, channels], [batch, channels] -> [batch, shortlist]. `kept` is a dropout mask."""
        scaled = (of_videos - self.mean).mul_(1 / self.spread if kept is None else kept / self.spread)
        states = (self.video(scaled) + self.history(of_history)[:, None]).relu_()
        scores: Tensor = self.score(self.hidden(states).relu())[..., 0] + of_videos[..., PRIOR_CHANNEL]
        return scores


def _linear(inputs: int, outputs: int, random: np.random.Generator) -> nn.Linear:
    """Leaves torch's global generator alone: PAL draws from it on another thread, and a seed must fix both."""
    layer = nn.Linear(inputs, outputs, device="meta")
    layer.weight = nn.Parameter(torch.from_numpy(random.uniform(-1, 1, (outputs, inputs)) * inputs**-0.5).float())
    layer.bias = nn.Parameter(torch.zeros(outputs))
    return layer


def fit_ranker(examples: Examples, config: RankerConfig, random: np.random.Generator) -> Ranker:
    ranker = Ranker(config.width, examples, random)
    shortlists, hits = examples.shortlists, examples.hits
    of_videos, of_history = torch.from_numpy(shortlists.of_videos), torch.from_numpy(shortlists.of_history)
    closed, targets = torch.from_numpy(~shortlists.open), torch.from_numpy(hits.argmax(1))
    usable = np.flatnonzero(hits.any(1))
    order = np.concatenate([random.permutation(usable) for _ in range(config.max_epochs)])[: config.most_samples]
    batches = torch.split(torch.from_numpy(order), config.batch_size) if len(order) else ()
    optimizer = torch.optim.AdamW(ranker.parameters(), weight_decay=config.weight_decay, fused=True)
    for step, rows in enumerate(batches):
        pace = min((step + 1) / _WARM_UP_STEPS, 1 - step / len(batches))
        optimizer.param_groups[0]["lr"] = pace * config.learning_rate
        noise = torch.from_numpy(random.random((len(rows), 1, of_videos.shape[2]), dtype=np.float32))
        kept = (noise >= config.dropout) / (1 - config.dropout)
        scores = ranker(of_videos.index_select(0, rows).float(), of_history[rows], kept)
        optimizer.zero_grad()
        torch.autograd.backward(functional.cross_entropy(scores.masked_fill(closed[rows], HIDDEN), targets[rows]))
        optimizer.step()
    return ranker.eval()

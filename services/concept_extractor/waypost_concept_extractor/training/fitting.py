"""Fine-tunes the network on whatever is known of each token's tag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from waypost_concept_extractor import tags
from waypost_concept_extractor.training.network import Network
from waypost_concept_extractor.windows import Tokenized, Window
from waypost_encoders.graph import by_length, padded
from waypost_encoders.training.fitting import fastest_precision, shuffled_batches, warm_then_falling

_BATCH_TOKENS = 768
_RATE_TIMES_WIDTH = 0.1  # a narrower encoder takes larger steps
_HEAD_RATE = 2e-3
_WARM_UP = 0.08


@dataclass(frozen=True)
class Example:
    window: Window
    allowed: NDArray[np.float32]  # [tokens, tags]
    evidence: NDArray[np.float32]  # [tokens, tags]: the log-likelihood of the labels under each tag


def examples_of(tokens: Tokenized, evidence: NDArray[np.float32]) -> list[Example]:
    return [Example(window, tokens.allowed[window.held], evidence[window.held]) for window in tokens.windows]


def fit(network: Network, examples: Sequence[Example], epochs: int) -> None:
    """Maximises the likelihood of the labels, summed over all tag sequences that could have given them."""
    rng = np.random.default_rng(0)
    lengths = np.array([len(example.window.tokens) for example in examples])
    states = _frozen_states(network, examples, lengths.tolist())
    batches = [batch for _ in range(epochs) for batch in shuffled_batches(lengths, _BATCH_TOKENS, rng)]
    tuned = list(network.tuned_layers().parameters())
    groups: list[dict[str, Any]] = [{"params": tuned}, {"params": network.head.parameters(), "lr": _HEAD_RATE}]
    optimiser = torch.optim.AdamW(
        groups,
        lr=_RATE_TIMES_WIDTH / network.width,
        betas=(0.9, 0.98),
        fused=True,
    )
    schedule = warm_then_falling(optimiser, len(batches), _WARM_UP)
    network.train()
    for batch in tqdm(batches, "Fine-tuning", unit=" steps", disable=None, leave=False):
        inputs = torch.nn.utils.rnn.pad_sequence([states[row] for row in batch], batch_first=True).float()
        with fastest_precision():
            scores = network.scores_from(inputs, torch.arange(inputs.shape[1]) < torch.tensor(lengths[batch])[:, None])
        scores.backward(_gradient(scores.detach().numpy(), [examples[row] for row in batch]))  # type: ignore[no-untyped-call]
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    network.eval()


def _gradient(scores: NDArray[np.float32], examples: Sequence[Example]) -> Tensor:
    """What the model expects, less what it expects once it knows the labels."""
    gradient = np.zeros_like(scores)
    for row, example in enumerate(examples):
        own = scores[row, example.window.own] + example.allowed
        gradient[row, example.window.own] = tags.marginals(own) - tags.marginals(own + example.evidence)
    return torch.from_numpy(gradient / _BATCH_TOKENS)


@torch.no_grad()
def _frozen_states(network: Network, examples: Sequence[Example], lengths: list[int]) -> dict[int, Tensor]:
    network.eval()
    states: dict[int, Tensor] = {}
    for batch in tqdm(by_length(lengths, 2 * _BATCH_TOKENS), "Reading", unit=" batches", disable=None, leave=False):
        inputs = map(torch.from_numpy, padded([examples[row].window.tokens for row in batch]))
        with fastest_precision():
            read = network.frozen_states(*inputs).half()
        states |= {row: read[place, : lengths[row]] for place, row in enumerate(batch)}
    return states

"""Fine-tunes the network on whatever is known of each token's tag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from waypost_concept_extractor import tags
from waypost_concept_extractor.training.network import Network
from waypost_concept_extractor.windows import Tokenized, Window
from waypost_encoders.graph import by_length, padded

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
    batches = [batch for _ in range(epochs) for batch in _shuffled_batches(lengths, rng)]
    tuned = list(network.tuned_layers().parameters())
    optimiser = torch.optim.AdamW(
        [{"params": tuned}, {"params": network.head.parameters(), "lr": _HEAD_RATE}],
        lr=_RATE_TIMES_WIDTH / network.width,
        betas=(0.9, 0.98),
        fused=True,
    )
    warm_up = _WARM_UP * len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (len(batches) - step) / (len(batches) - warm_up))
    )
    network.train()
    for batch in tqdm(batches, "Fine-tuning", unit=" steps", disable=None, leave=False):
        inputs = torch.nn.utils.rnn.pad_sequence([states[row] for row in batch], batch_first=True).float()
        with _fastest_precision():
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
    states = {}
    for batch in tqdm(by_length(lengths, 2 * _BATCH_TOKENS), "Reading", unit=" batches", disable=None, leave=False):
        inputs = map(torch.from_numpy, padded([examples[row].window.tokens for row in batch]))
        with _fastest_precision():
            read = network.frozen_states(*inputs).half()
        states |= {row: read[place, : lengths[row]] for place, row in enumerate(batch)}
    return states


def _shuffled_batches(lengths: NDArray[np.int64], rng: np.random.Generator) -> list[list[int]]:
    """Rows of about one length, in other company each epoch."""
    batches = by_length(np.ceil(lengths * rng.uniform(0.93, 1.07, len(lengths))).astype(int).tolist(), _BATCH_TOKENS)
    return [batches[number] for number in rng.permutation(len(batches))]


def _fastest_precision() -> torch.autocast:
    """Where the CPU has no bfloat16 instructions, emulating them is far slower than 32 bits."""
    features = torch.cpu.get_capabilities()
    return torch.autocast("cpu", enabled=any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")))

"""Fine-tunes a network, and keeps the epoch that does best on held-out texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from waypost_bloom_classifier.networks import OUTPUTS, Floats
from waypost_bloom_classifier.training.examples import Examples
from waypost_bloom_classifier.training.heads import Network
from waypost_bloom_classifier.training.recipe import Recipe
from waypost_bloom_classifier.training.scoring import figures
from waypost_encoders.graph import by_length, padded
from waypost_encoders.training.fitting import fastest_precision, shuffled_batches, warm_then_falling
from waypost_encoders.training.hub import fetch
from waypost_runtime.console import tell

_BATCH_TOKENS = 640
_TOKENS_TO_SEE, _FEWEST_EPOCHS, _MOST_EPOCHS = 1_000_000, 3, 10
_PAPER_RATE, _RATE_TIMES_WIDTH, _HEAD_RATE = 3e-5, 0.06, 1e-3


def tune(examples: Examples, held_out: Examples, recipe: Recipe) -> Network:
    torch.manual_seed(0)
    network = Network(fetch(recipe.encoder, "--encoder"), recipe, exclusive=bool(examples.labels.sum(1).max() == 1))
    examples, random = examples.with_others(), np.random.default_rng(0)
    rows, labels = _tokens(network, examples.texts), torch.from_numpy(examples.labels)
    lengths = np.array([len(row) for row in rows])
    epochs = recipe.epochs or int(np.clip(round(_TOKENS_TO_SEE / lengths.sum()), _FEWEST_EPOCHS, _MOST_EPOCHS))
    plan = [shuffled_batches(lengths, _BATCH_TOKENS, random) for _ in range(epochs)]
    optimiser = _optimiser(network, recipe)
    schedule = warm_then_falling(optimiser, sum(map(len, plan)), recipe.warm_up)
    tuned = [each for each in network.parameters() if each.requires_grad]
    best, kept = -1.0, []
    for epoch, batches in enumerate(plan, 1):
        network.train()
        for batch in tqdm(batches, f"Epoch {epoch} of {epochs}", disable=None, leave=False):
            tokens, mask = map(torch.from_numpy, padded([rows[row] for row in batch]))
            with fastest_precision():
                loss = network.loss(tokens, mask, labels[batch])
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(tuned, 1, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        score = figures(logits_of(network, held_out.texts), held_out.labels)["macro_f1"]
        tell(f"{recipe.head}, epoch {epoch} of {epochs}: macro-F1 {score:.3f} on held-out texts")
        if score >= best:
            best, kept = score, [each.detach().clone() for each in tuned]
    for weights, chosen in zip(tuned, kept, strict=True):
        weights.data = chosen
    return network.eval()


@torch.no_grad()
def logits_of(network: Network, texts: Sequence[str]) -> Floats:
    rows, logits = _tokens(network.eval(), texts), np.empty((len(texts), OUTPUTS), np.float32)
    for batch in by_length([len(row) for row in rows], 2 * _BATCH_TOKENS):
        with fastest_precision():
            logits[batch] = network(*map(torch.from_numpy, padded([rows[row] for row in batch]))).float().numpy()
    return logits


def _tokens(network: Network, texts: Sequence[str]) -> list[list[int]]:
    network.tokenizer.enable_truncation(network.window)
    return [encoding.ids for encoding in network.tokenizer.encode_batch(list(texts))]


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.paper:
        return torch.optim.Adam(network.parameters(), _PAPER_RATE, fused=True)
    # The word table is most of a multilingual encoder. Frozen, it costs nothing, and keeps the languages aligned.
    network.encoder.get_input_embeddings().requires_grad_(False)
    of_encoder = [each for each in network.encoder.parameters() if each.requires_grad]
    of_head = [each for name, each in network.named_parameters() if not name.startswith("encoder.")]
    groups: list[dict[str, Any]] = [{"params": of_encoder}, {"params": of_head, "lr": _HEAD_RATE}]
    return torch.optim.AdamW(groups, _RATE_TIMES_WIDTH / network.width, (0.9, 0.98), fused=True)

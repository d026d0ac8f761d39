"""Masked-behaviour training of PAL, in two parts: until the held-out loss stalls, then to the end on every view."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from waypost_pal.histories import Flags, Histories
from waypost_pal.tokens import FIRST_VIDEO, MASK, tokenize
from waypost_pal.training.config import PalConfig
from waypost_pal.training.network import Pal
from waypost_pal.training.optimizer import Optimizer
from waypost_pal.training.ranks import Ranks
from waypost_pal.training.sampling import FEWEST_LAST_STEPS, WARM_UP_STEPS, Batch, Rivals, epoch_of, views_a_batch
from waypost_runtime.console import tell

_MOST_HELD_OUT = 4096
_SCORES_AT_ONCE = 2**24

AfterEpoch = Callable[[float, Pal], object]  # takes the epoch's mean loss


class Pretraining:
    """Every rank draws the same batches and takes its own share of them, so all hold the same weights."""

    def __init__(
        self, network: Pal, config: PalConfig, histories: Histories, seed: int, ranks: Ranks, checkpoint: Path | None
    ) -> None:
        self._network, self._config, self._histories = network.to(ranks.device), config, histories
        self._seed, self._ranks, self._checkpoint = seed, ranks, checkpoint
        self._first_views = histories.first_views()
        self._batch_views = views_a_batch(histories, config.batch_views)
        self._optimizer = Optimizer(network, config, ranks)
        self._losses = torch.full((config.max_epochs,), math.inf)  # each finished epoch's, on held-out views
        if checkpoint and checkpoint.exists():
            saved = load_file(checkpoint)
            for name, tensor in self._state().items():
                tensor.copy_(saved[name])
            tell(f"Resuming after epoch {self._epochs}")

    def until_stalled(self, visible: Histories, held_out: Histories, after_epoch: AfterEpoch | None = None) -> Pal:
        """Trains on `visible` only. Returns the running average of the weights."""
        held_out = held_out[self._random_for(0).permutation(len(held_out))[:_MOST_HELD_OUT]]
        while not self._has_stalled(int(visible.lengths.sum())):
            epoch = self._epochs + 1
            random = self._random_for(epoch)
            batches = epoch_of(visible, self._config.window, self._batch_views, random)
            loss = self._train(batches, f"PAL, epoch {epoch}", lambda _: 1.0, random)
            self._losses[epoch - 1] = self._held_out_loss(held_out)
            if self._checkpoint and not self._ranks.own:
                save_file(self._state(), draft := self._checkpoint.with_suffix(".draft"))
                draft.replace(self._checkpoint)
            if after_epoch:
                after_epoch(loss, self._optimizer.average)
        return self._optimizer.average

    def finish(self) -> Pal:
        """A last pass over every view, as the learning rate falls to nothing."""
        random, batches = self._random_for(self._epochs + 1), list[Batch]()
        while len(batches) < FEWEST_LAST_STEPS:
            batches += epoch_of(self._histories, self._config.window, self._batch_views, random)
        self._train(batches, "PAL, finishing", lambda done: 1 - done, random)
        return self._network.eval()

    @property
    def _epochs(self) -> int:
        return int((self._losses != math.inf).sum())

    def _state(self) -> dict[str, Tensor]:
        return self._optimizer.state() | {"losses": self._losses}

    def _has_stalled(self, views: int) -> bool:
        config, losses = self._config, self._losses[: self._epochs].tolist()
        flat = len(losses) > 1 and losses[-1] > min(losses[:-1]) * (1 - config.least_gain)
        flat &= bool(self._optimizer.steps >= 3 * WARM_UP_STEPS)
        return flat or len(losses) == config.max_epochs or len(losses) * views >= config.most_views

    def _random_for(self, epoch: int) -> np.random.Generator:
        """Each epoch has draws of its own, so a resumed run repeats an unbroken one."""
        torch.manual_seed(self._seed << 16 | epoch << 8 | self._ranks.own)
        self._network.dropout.random = np.random.default_rng([self._seed, epoch, self._ranks.own + 1])
        return np.random.default_rng([self._seed, epoch])

    def _train(
        self, batches: Sequence[Batch], title: str, pace_at: Callable[[float], float], random: np.random.Generator
    ) -> float:
        network, ranks = self._network, self._ranks
        full_pace = math.sqrt(self._batch_views / self._config.batch_views)  # Smaller batches are noisier.
        losses = []
        for start in tqdm(
            range(0, len(batches), ranks.count), title, unit="batch", mininterval=0.5, disable=ranks.own > 0
        ):
            together = [batches[(start + rank) % len(batches)] for rank in range(ranks.count)]
            places = np.concatenate([replace(each, ends=each.ends + 1).views()[1] for each, _ in together])
            rivals = Rivals.drawn(self._histories.videos[places], network.video_count, random)
            tokens = self._tensor(np.concatenate([np.arange(FIRST_VIDEO), rivals.videos + FIRST_VIDEO]))
            rows = network.tokens.index_select(0, tokens).requires_grad_()
            objective = self._cloze_loss if random.random() < self._config.bidirectional_share else self._next_view_loss
            with _fastest_precision(ranks.device):
                table = network.table(rows, tokens)
                table[FIRST_VIDEO:, -1] += self._tensor(rivals.log_weights)
                loss = objective(together[ranks.own], table, rivals)
            warmth = min(1, (float(self._optimizer.steps) + 1) / WARM_UP_STEPS)
            self._optimizer.step(loss, tokens, rows, full_pace * pace_at(start / len(batches)) * warmth)
            losses.append(loss.detach())
        return float(torch.stack(losses).mean()) if losses else math.nan

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._ranks.device)

    def _inputs(self, windows: Histories, rivals: Rivals) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens number the rivals. Padding may be any token."""
        tokens, pauses, last = tokenize(windows, self._config.window)
        tokens[:, 1:] = np.maximum(rivals.columns[tokens[:, 1:] - FIRST_VIDEO], 0) + FIRST_VIDEO
        return self._tensor(tokens), self._tensor(pauses), self._tensor(last)

    def _cloze_loss(self, batch: Batch, table: Tensor, rivals: Rivals) -> Tensor:
        tokens, pauses, last = self._inputs(batch.windows, rivals)
        slots = torch.arange(tokens.shape[1], device=tokens.device)
        chosen = torch.rand(tokens.shape, device=tokens.device) < self._config.mask_share
        masked = chosen & (slots > 0) & (slots <= last[:, None])
        masked[0, last[0]] = True  # never an empty loss
        states = self._network.encode(_vectors(table, tokens.masked_fill(masked, MASK)), pauses, last)
        loss = functional.cross_entropy(self._network.logits(table, states[masked]), tokens[masked] - FIRST_VIDEO)
        return loss * self._config.mask_share  # so that a prediction weighs the same in both kinds of batch

    def _next_view_loss(self, batch: Batch, table: Tensor, rivals: Rivals) -> Tensor:
        windows = batch.windows
        tokens, pauses, _ = self._inputs(windows, rivals)
        owners, places = windows.views()
        wanted: Flags = self._first_views[places + 1]
        owners, targets = owners[wanted], places[wanted] + 1
        states = self._network.predict_after(_vectors(table, tokens), table[MASK, :-1], pauses).flatten(0, 1)
        states = states.index_select(0, self._tensor(owners * tokens.shape[1] + targets - windows.starts[owners]))
        prefixes = replace(windows, starts=batch.history_starts[owners], ends=targets)
        return rivals.loss_among_unwatched(self._network.logits(table, states), prefixes)

    def _held_out_loss(self, prefixes: Histories) -> Tensor:
        network = self._optimizer.average
        everyone = Rivals.everyone(network.video_count)
        total, table = torch.zeros((), device=self._ranks.device), network.table()
        step = min(512, _SCORES_AT_ONCE // len(table) + 1)
        for start in range(0, len(prefixes), step):
            batch = prefixes[start : start + step]
            tokens, pauses, last = self._inputs(batch, everyone)
            states = network.predict_after(_vectors(table, tokens), table[MASK, :-1], pauses, last)[:, 0]
            total += everyone.loss_among_unwatched(network.logits(table, states), batch) * len(batch)
        self._ranks.average([total])  # All must stop together, whatever their rounding.
        return total / len(prefixes)


def _vectors(table: Tensor, tokens: Tensor) -> Tensor:
    return functional.embedding(tokens, table)[..., :-1]


def _fastest_precision(device: torch.device) -> torch.autocast:
    """On a CPU, converting matrices this small takes longer than bfloat16 saves."""
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda" and torch.cuda.is_bf16_supported())

import re

import numpy as np
import torch
from torch import Tensor, nn

_POOL = 2**20


class Dropout(nn.Module):
    """Cuts its masks from one pool. Drawing each anew is slow on a CPU, and threads would share a seed."""

    def __init__(self, share: float, random: np.random.Generator) -> None:
        super().__init__()
        self.random = random
        self._pool = torch.from_numpy((random.random(_POOL, np.float32) >= share) / np.float32(1 - share))

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        if values.numel() + _POOL > len(self._pool):
            self._pool = self._pool[:_POOL].repeat(values.numel() // _POOL + 2)
        self._pool, start = self._pool.to(values.device), self.random.integers(_POOL)
        return values * self._pool[start : start + values.numel()].view(values.shape)


def quicken_dropout(network: nn.Module) -> None:
    """Swaps torch's dropout layers for these."""
    by_share: dict[float, Dropout] = {}
    for name, layer in list(network.named_modules()):
        # An attention layer only reads its dropout's share.
        if isinstance(layer, nn.Dropout) and layer.p and not re.search(r"(self|attention|attn)\.dropout$", name):
            if layer.p not in by_share:
                by_share[layer.p] = Dropout(layer.p, np.random.default_rng(0))
            network.set_submodule(name, by_share[layer.p])

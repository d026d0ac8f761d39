"""Muon (Jordan et al. 2024): momentum steps made orthogonal, which reach AdamW's loss in fewer epochs.

torch.optim.Muon works in bfloat16, one matrix at a time; both are slow on a CPU.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9


class Muon:
    def __init__(self, matrices: Iterable[Tensor]) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self._groups = [(group, torch.zeros_like(torch.stack(group))) for group in by_shape.values()]

    @property
    def momenta(self) -> list[Tensor]:
        return [momentum for _, momentum in self._groups]

    @torch.no_grad()
    def step(self, learning_rate: float, decay: float) -> None:
        for group, momentum in self._groups:
            gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in group])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            for matrix, update in zip(group, _orthogonalize(gradients.lerp_(momentum, _MOMENTUM)), strict=True):
                matrix.mul_(1 - decay).sub_(update, alpha=learning_rate)


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that push each singular value towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices

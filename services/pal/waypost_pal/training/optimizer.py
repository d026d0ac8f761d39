"""PAL's updates: Muon for weight matrices, and AdamW for the rest. Only a batch's own rows of the token table change,
so a step costs the same whatever the catalogue's size."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from waypost_pal.training.config import PalConfig
from waypost_pal.training.muon import Muon
from waypost_pal.training.network import Pal
from waypost_pal.training.ranks import Ranks

_BETAS = 0.9, 0.98


class Optimizer:
    def __init__(self, network: Pal, config: PalConfig, ranks: Ranks) -> None:
        self._network, self._config, self._ranks = network, config, ranks
        matrices = {layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)}
        self._muon = Muon(each for each in network.parameters() if each in matrices)
        self._others: list[Tensor] = [each for each in network.parameters() if each not in matrices]
        self._moments = [torch.zeros(2, *each.shape, device=each.device) for each in (network.tokens, *self._others)]
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        """The running mean of the weights, which stands in for the final ones."""
        self.steps = torch.zeros((), device=network.tokens.device)

    def step(self, loss: Tensor, tokens: Tensor, rows: Tensor, pace: float) -> None:
        """`rows` is a copy of the table's rows for `tokens`, from which the loss was computed."""
        config, weights = self._config, [rows, *self._network.parameters()]
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, weights, materialize_grads=True)]
        self._ranks.average(gradients)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        self.steps += 1
        with torch.no_grad():
            moments = [self._moments[0].index_select(1, tokens), *self._moments[1:]]
            torch._fused_adamw_(
                [rows, *self._others],
                [each.grad for each in (rows, *self._others) if each.grad is not None],
                [each[0] for each in moments],
                [each[1] for each in moments],
                [],
                [self.steps] * len(moments),
                lr=pace * config.learning_rate,
                beta1=_BETAS[0],
                beta2=_BETAS[1],
                weight_decay=config.weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            self._moments[0].index_copy_(1, tokens, moments[0])
            self._network.tokens.index_copy_(0, tokens, rows)
            self._muon.step(pace * config.matrix_learning_rate, pace * config.learning_rate * config.weight_decay)
            share = min(1, 8 / float(self.steps))
            torch._foreach_lerp_(list(self.average.parameters()), weights[1:], share)
            # A row that a sampled softmax seldom touches has fewer steps to average over.
            of_rows = min(1, share * len(self._network.tokens) / len(tokens))
            self.average.tokens.index_copy_(0, tokens, self.average.tokens.index_select(0, tokens).lerp_(rows, of_rows))

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, not copies."""
        parts: dict[str, Mapping[str, Tensor]] = {
            "network": self._network.state_dict(),
            "average": self.average.state_dict(),
            "moments": {str(number): each for number, each in enumerate([*self._moments, *self._muon.momenta])},
        }
        return {f"{part}.{name}": each for part, own in parts.items() for name, each in own.items()} | {
            "steps": self.steps
        }

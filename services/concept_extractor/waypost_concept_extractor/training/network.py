"""A token classifier on an encoder of the BERT or RoBERTa family."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from tokenizers import Regex, pre_tokenizers
from torch import Tensor, nn

from waypost_concept_extractor import tags
from waypost_encoders.training.dropout import quicken_dropout
from waypost_encoders.training.hub import load
from waypost_runtime.errors import invalid_argument

_FAMILIES = ("roberta", "xlm-roberta", "camembert", "bert")
_WINDOW = 384
# Shares of the encoder's layers. The topmost serve its pretraining task and are dropped; the lower half stays frozen,
# so that its states are computed once for all epochs.
_KEPT, _FROZEN = 5 / 6, 1 / 2
# Multilingual vocabularies fuse these Chinese particles with a neighbouring word, where a concept starts or ends.
_PARTICLES = pre_tokenizers.Split(Regex("[的了在和是与]"), "isolated")


class Network(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        # On a CPU, the fused attention kernel trains more slowly than the plain one.
        self.encoder, self.tokenizer, longest = load(folder, "eager", attention_probs_dropout_prob=0.0)
        config = self.encoder.config
        if config.model_type not in _FAMILIES:
            raise invalid_argument(f"the encoder is a {config.model_type}; it must be one of {', '.join(_FAMILIES)}")
        self.tokenizer.pre_tokenizer = pre_tokenizers.Sequence([self.tokenizer.pre_tokenizer, _PARTICLES])
        self.window = min(longest, _WINDOW)
        self.width: int = config.hidden_size
        self.encoder.pooler = None
        self.encoder.encoder.layer = self.encoder.encoder.layer[: round(config.num_hidden_layers * _KEPT)]
        self._frozen = int(config.num_hidden_layers * _FROZEN)
        self.encoder.requires_grad_(False)
        self.tuned_layers().requires_grad_(True)
        quicken_dropout(self.tuned_layers())
        self.head = nn.Linear(self.width, tags.COUNT)
        nn.init.zeros_(self.head.weight)
        with torch.no_grad():
            self.head.bias.copy_(2 * torch.eye(tags.COUNT)[tags.OUTSIDE])

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Scores [rows, length, tags] and the last layer's states [rows, length, width]."""
        states = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return self.head(states), states

    def tuned_layers(self) -> nn.ModuleList:
        layers: nn.ModuleList = self.encoder.encoder.layer[self._frozen :]
        return layers

    def frozen_states(self, tokens: Tensor, mask: Tensor) -> Tensor:
        with self._only_frozen_layers():
            return self(tokens, mask)[1]  # type: ignore[no-any-return]

    def scores_from(self, frozen_states: Tensor, mask: Tensor) -> Tensor:
        states = frozen_states
        for layer in self.tuned_layers():
            states = layer(states, -1e4 * ~mask[:, None, None, :])
        with torch.autocast("cpu", enabled=False):
            scores: Tensor = self.head(states.float())
        return scores

    @contextmanager
    def _only_frozen_layers(self) -> Iterator[None]:
        layers = self.encoder.encoder.layer
        self.encoder.encoder.layer = layers[: self._frozen]
        try:
            yield
        finally:
            self.encoder.encoder.layer = layers

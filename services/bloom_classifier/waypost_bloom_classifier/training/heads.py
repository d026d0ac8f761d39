"""An encoder under each of the paper's six heads (Sebbaq and El Faddouli)."""

from pathlib import Path

import torch
from torch import Tensor, nn

from waypost_bloom_classifier.networks import OUTPUTS
from waypost_bloom_classifier.training.recipe import Recipe
from waypost_encoders.training.dropout import quicken_dropout
from waypost_encoders.training.hub import load

_WINDOW, _RECURRENT, _DENSE = 128, 128, (256, 128)


class Recurrent(nn.Module):
    """The last state of an LSTM over the text and, with two, of another that reads it backwards."""

    def __init__(self, width: int, size: int, directions: int) -> None:
        super().__init__()
        self.lstms = nn.ModuleList(nn.LSTM(width, size, batch_first=True) for _ in range(directions))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        last = mask.sum(1, keepdim=True) - 1
        ends = []
        for backwards, lstm in enumerate(self.lstms):
            read = reversed_rows(states, mask) if backwards else states
            outputs = lstm(read.float())[0]
            ends.append((outputs * (mask.cumsum(1) - 1 == last)[..., None] * mask[..., None]).sum(1))
        return torch.cat(ends, 1)


def reversed_rows(states: Tensor, mask: Tensor) -> Tensor:
    """Each row's real tokens in reverse, with the padding still after them."""
    places = mask.sum(1, keepdim=True) - mask.cumsum(1)
    return states.gather(1, places[..., None].expand(-1, -1, states.shape[2]))


class Network(nn.Module):
    def __init__(self, folder: Path, recipe: Recipe, exclusive: bool) -> None:
        """`exclusive` levels share a softmax, as in the paper. Where a text can have several, each is on its own."""
        super().__init__()
        self.encoder, self.tokenizer, longest = load(
            folder, "eager", **({"num_hidden_layers": recipe.layers} if recipe.layers else {})
        )
        quicken_dropout(self.encoder)
        self.window, self.exclusive = min(longest, _WINDOW), exclusive
        self.reads_first = recipe.paper
        self.width: int = self.encoder.config.hidden_size
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None
        directions = 2 if recipe.head.startswith("bilstm") else int(recipe.head.startswith("lstm"))
        self.recurrent = Recurrent(self.width, _RECURRENT, directions) if directions else None
        self.head, width = nn.Sequential(nn.Dropout(recipe.dropout)), directions * _RECURRENT or self.width
        for size in _DENSE if recipe.head.endswith("dense") else ():
            self.head.extend([nn.Linear(width, size), nn.ReLU(), nn.Dropout(recipe.dropout)])
            width = size
        self.head.append(nn.Linear(width, OUTPUTS))

    def scores(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        with torch.autocast("cpu", enabled=False):
            if self.recurrent:
                read = self.recurrent(states, mask)
            elif self.reads_first:
                read = states[:, 0].float()
            else:  # Halfway up an encoder, the first token's state hardly differs between texts.
                read = (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
            scores: Tensor = self.head(read)
        return scores

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Each output's log-odds."""
        scores = self.scores(tokens, mask)
        if not self.exclusive:
            return scores
        return scores - (scores[:, None] - 1e4 * torch.eye(OUTPUTS)).logsumexp(2)

    def loss(self, tokens: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        scores = self.scores(tokens, mask)
        if self.exclusive:
            return nn.functional.cross_entropy(scores, labels, label_smoothing=0.05)
        return nn.functional.binary_cross_entropy_with_logits(scores, labels) * OUTPUTS

"""PAL: a Transformer over viewing histories that fills in [MASK]ed videos (Zhong et al., section 4)."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_encoders.training.dropout import Dropout
from waypost_pal.histories import Floats, Ints
from waypost_pal.tokens import FIRST_VIDEO, PAUSE_KINDS
from waypost_pal.training.config import PalConfig
from waypost_pal.training.sampling import HIDDEN

_OF_THE_CATALOGUE = ("tokens", "courses", "course_vectors")


class Block(nn.Module):
    """A pre-norm Transformer block whose queries may be other tokens than its keys."""

    def __init__(self, config: PalConfig, dropout: Dropout) -> None:
        super().__init__()
        width = config.width
        self.heads, self.head_width, self.dropout = config.heads, width // config.heads, dropout
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, queries: Tensor, context: Tensor, bias: Tensor) -> Tensor:
        """queries [batch, q, width], context [batch, k, width], bias [batch or 1, heads, q, k] -> like queries."""
        context = self.norm(context)
        asked = self._split(self.query(self.norm(queries)) * self.head_width**-0.5)
        weights = (asked @ self._split(self.key(context)).transpose(2, 3) + bias).softmax(-1)
        attended = (weights @ self._split(self.value(context))).transpose(1, 2).flatten(2)
        queries = queries + self.dropout(self.merge(attended))
        result: Tensor = queries + self.dropout(self.feed_forward(queries))
        return result

    def _split(self, values: Tensor) -> Tensor:
        return values.reshape(values.shape[0], -1, self.heads, self.head_width).transpose(1, 2)


class Pal(nn.Module):
    """One set of weights, read in two ways: `encode` looks in both directions, `predict_after` only back."""

    tokens: Tensor  # [tokens, width + 1]: each one's embedding, then its output bias
    courses: Tensor
    distance_bias: Tensor
    causal_bias: Tensor

    def __init__(self, config: PalConfig, topics: Floats, courses: Ints) -> None:
        """topics [videos, width], of unit length or zero; courses [videos], numbered from 1, or 0 for none."""
        super().__init__()
        width, slots = config.width, config.window + 2
        self.window, self.video_count = config.window, len(courses)
        texts = functional.pad(torch.from_numpy(topics), (0, 0, FIRST_VIDEO, 0)) * width**0.5
        tokens = (texts + torch.randn_like(texts)) * config.initial_scale * 0.5**0.5
        self.register_buffer("tokens", functional.pad(tokens, (0, 1)))
        self.course_vectors = nn.Parameter(torch.randn(int(courses.max()) + 1, width) * config.initial_scale)
        self.positions = nn.Parameter(torch.zeros(slots, width))
        self.pauses = nn.Parameter(torch.zeros(PAUSE_KINDS, width))
        self.input_norm = nn.LayerNorm(width)
        self.dropout = Dropout(config.dropout, np.random.default_rng(0))
        self.blocks = nn.ModuleList(Block(config, self.dropout) for _ in range(config.blocks))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        self.register_buffer("courses", functional.pad(torch.from_numpy(courses), (FIRST_VIDEO, 0)))

        # Each head prefers near tokens to its own degree (ALiBi), which learned positions take many epochs to find.
        behind = torch.arange(slots)[:, None] - torch.arange(slots)
        slopes = 4.0 ** -torch.arange(config.heads)
        self.register_buffer("distance_bias", -slopes[:, None, None] * behind.abs(), persistent=False)
        self.register_buffer("causal_bias", self.distance_bias.masked_fill(behind < 0, HIDDEN), persistent=False)

    def table(self, rows: Tensor | None = None, tokens: Tensor | slice = slice(None)) -> Tensor:
        """Token plus course embedding, shared by the input and the output layer: of all tokens, or of given rows."""
        of_courses = functional.embedding(self.courses[tokens], self.course_vectors)
        return (self.tokens if rows is None else rows) + functional.pad(of_courses, (0, 1))

    def shared_weights(self) -> dict[str, Tensor]:
        """Those that do not depend on the catalogue."""
        return {name: each.cpu() for name, each in self.state_dict().items() if name not in _OF_THE_CATALOGUE}

    @torch.no_grad()
    def start_from(self, shared_weights: Mapping[str, Tensor], tokens: Ints, rows: Floats) -> None:
        """`rows` are from another network's `table`."""
        self.load_state_dict(shared_weights, strict=False)
        self.course_vectors.zero_()
        self.tokens[tokens] = torch.from_numpy(rows)

    def encode(self, vectors: Tensor, pauses: Tensor, last: Tensor) -> Tensor:
        """Bidirectional states [batch, length, width]. The first, [CLS], stands for the whole history."""
        length = vectors.shape[1]
        padding = torch.arange(length, device=vectors.device) > last[:, None]
        bias = self.distance_bias[:, :length, :length] + HIDDEN * padding[:, None, None, :]
        states = self._embed(vectors, pauses)
        for block in self.blocks:
            states = block(states, states, bias)
        return states

    def predict_after(self, vectors: Tensor, mask: Tensor, pauses: Tensor, last: Tensor | None = None) -> Tensor:
        """The state of a [MASK] appended after token `last` [batch, 1, width], or after every token.

        No token sees a later one, so a single pass gives a last-position sample for every prefix.
        """
        length = vectors.shape[1]
        states = self._embed(vectors, pauses)
        bias = self.causal_bias[:, :length, :length]
        masks, mask_bias = states + mask, bias
        if last is not None:
            masks = masks.gather(1, last[:, None, None].expand(-1, 1, len(mask)))
            mask_bias = bias.transpose(0, 1)[last].unsqueeze(2)
        both_biases = torch.cat([bias.expand(*mask_bias.shape[:-2], -1, -1), mask_bias], -2)
        for block in self.blocks[:-1]:
            both = block(torch.cat([states, masks], 1), states, both_biases)
            states, masks = both[:, :length], both[:, length:]
        answers: Tensor = self.blocks[-1](masks, states, mask_bias)
        return answers

    def logits(self, table: Tensor, states: Tensor) -> Tensor:
        """states [count, width] -> [count, videos]: the paper's equation 6."""
        return functional.linear(self.output(states), table[FIRST_VIDEO:, :-1], table[FIRST_VIDEO:, -1].contiguous())

    def _embed(self, vectors: Tensor, pauses: Tensor) -> Tensor:
        summed = vectors + functional.embedding(pauses, self.pauses)
        embedded: Tensor = self.dropout(self.input_norm(summed + self.positions[: vectors.shape[1]]))
        return embedded

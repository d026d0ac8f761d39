"""An exported encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from waypost_encoders.graph import Checkpoint, Graph, load_tokenizer, special_tokens


class Encoder:
    """Encodes texts of any length. A text's vector does not depend on the texts beside it. Safe to share."""

    def __init__(self, folder: Path) -> None:
        self._graph = Graph(folder)
        self.dimensions = self._graph.widths["vectors"]
        self._tokenizer = load_tokenizer(folder)
        self._before, self._after = special_tokens(self._tokenizer)
        self._chunk_tokens = self._graph.window - len(self._before) - len(self._after)

    def encode(
        self, texts: Sequence[str], max_tokens: int | None = None, checkpoint: Checkpoint = lambda: None
    ) -> NDArray[np.float32]:
        """Unit vectors [texts, dimensions], zero for a blank text."""
        encodings = self._tokenizer.encode_batch_fast([text.strip() for text in texts], add_special_tokens=False)
        chunks = [
            (row, chunk) for row, encoding in enumerate(encodings) for chunk in self._split(encoding.ids[:max_tokens])
        ]
        sums = np.zeros((len(texts), self.dimensions), np.float32)
        framed = [self._before + chunk + self._after for _, chunk in chunks]
        for number, (vector,) in self._graph.run(framed, ["vectors"], checkpoint):
            row, chunk = chunks[number]
            sums[row] += len(chunk) * vector
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        np.divide(sums, lengths, out=sums, where=lengths > 0)
        return sums

    def _split(self, tokens: list[int]) -> list[list[int]]:
        """The fewest chunks that fit the model's window, equally long so that none is a scrap without context."""
        count = -(-len(tokens) // self._chunk_tokens)
        return [tokens[len(tokens) * part // count : len(tokens) * (part + 1) // count] for part in range(count)]

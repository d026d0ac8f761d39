"""An exported encoder, run by ONNX Runtime."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

FAMILY = "embedding"
FORMAT_VERSION = 1
GRAPH_FILE = "encoder.onnx"
TOKENIZER_FILE = "tokenizer.json"

# A larger batch no longer fits the CPU's cache, and is slower for each token.
_BATCH_TOKENS = 256
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Encoder:
    """Encodes texts of any length. A text's vector does not depend on the texts beside it. Safe to share."""

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # A core for each batch scales better than splitting one batch's small matrices over the cores.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / GRAPH_FILE,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # Its fused kernel is slower on a CPU than the plain ones.
        )
        self.dimensions: int = self._session.get_outputs()[0].shape[1]

        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._before, self._after = _special_tokens(self._tokenizer)
        window = int(self._session.get_modelmeta().custom_metadata_map["window"])
        self._chunk_tokens = window - len(self._before) - len(self._after)

    def encode(
        self, texts: Sequence[str], max_tokens: int | None = None, checkpoint: Callable[[], None] = lambda: None
    ) -> NDArray[np.float32]:
        """Unit vectors [texts, dimensions], zero for a blank text. `checkpoint` may raise to stop between batches."""
        encodings = self._tokenizer.encode_batch_fast([text.strip() for text in texts], add_special_tokens=False)
        chunks = [
            (row, chunk) for row, encoding in enumerate(encodings) for chunk in self._split(encoding.ids[:max_tokens])
        ]
        chunks.sort(key=lambda owned: len(owned[1]), reverse=True)

        def run(batch: Sequence[tuple[int, list[int]]]) -> NDArray[np.float32]:
            checkpoint()
            return self._encode_chunks([chunk for _, chunk in batch])

        batches = list(_batches(chunks))
        sums = np.zeros((len(texts), self.dimensions), np.float32)
        with ThreadPoolExecutor(_CORES) as cores:
            for batch, vectors in zip(batches, cores.map(run, batches), strict=True):
                for (row, chunk), vector in zip(batch, vectors, strict=True):
                    sums[row] += len(chunk) * vector
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        np.divide(sums, lengths, out=sums, where=lengths > 0)
        return sums

    def _split(self, tokens: list[int]) -> list[list[int]]:
        """The fewest chunks that fit the model's window, equally long so that none is a scrap without context."""
        count = -(-len(tokens) // self._chunk_tokens)
        return [tokens[len(tokens) * part // count : len(tokens) * (part + 1) // count] for part in range(count)]

    def _encode_chunks(self, chunks: Sequence[list[int]]) -> NDArray[np.float32]:
        rows = [self._before + chunk + self._after for chunk in chunks]
        mask = np.arange(len(rows[0])) < np.array([len(row) for row in rows])[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = np.concatenate(rows)
        vectors: NDArray[np.float32] = self._session.run(None, {"tokens": tokens, "mask": mask.astype(np.int64)})[0]
        return vectors


def _batches(longest_first: Sequence[tuple[int, list[int]]]) -> Iterator[Sequence[tuple[int, list[int]]]]:
    start = 0
    while start < len(longest_first):
        end = start + max(1, _BATCH_TOKENS // len(longest_first[start][1]))
        yield longest_first[start:end]
        start = end


def _special_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the model expects before and after a text, such as [CLS] and [SEP]."""
    sample = tokenizer.encode("a")
    own = [place for place, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    return sample.ids[: own[0]], sample.ids[own[-1] + 1 :]

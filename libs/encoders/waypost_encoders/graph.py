"""A transformer in ONNX form, and its tokenizer."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

GRAPH_FILE = "encoder.onnx"
TOKENIZER_FILE = "tokenizer.json"

Checkpoint = Callable[[], None]
"""Called before each batch. It may raise to stop the work."""

# A larger batch no longer fits the CPU's cache, and is slower for each token.
_BATCH_TOKENS = 256
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Graph:
    """Takes `tokens` and `mask`, both [rows, length]. Safe to share between threads."""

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
        self.window = int(self._session.get_modelmeta().custom_metadata_map["window"])
        self.widths: dict[str, int] = {output.name: output.shape[-1] for output in self._session.get_outputs()}

    def run(
        self, rows: Sequence[Sequence[int]], outputs: Sequence[str], checkpoint: Checkpoint = lambda: None
    ) -> Iterator[tuple[int, Sequence[NDArray[np.float32]]]]:
        """Each row's number and outputs, longest row first. An output for each token may end in padding."""

        def run_batch(batch: list[int]) -> list[NDArray[np.float32]]:
            checkpoint()
            tokens, mask = padded([rows[number] for number in batch])
            results: list[NDArray[np.float32]] = self._session.run(outputs, {"tokens": tokens, "mask": mask})
            return results

        batches = by_length([len(row) for row in rows], _BATCH_TOKENS)
        with ThreadPoolExecutor(_CORES) as cores:
            for batch, results in zip(batches, cores.map(run_batch, batches), strict=True):
                yield from zip(batch, zip(*results, strict=True), strict=True)


def by_length(lengths: Sequence[int], batch_tokens: int) -> list[list[int]]:
    """Row numbers in batches of about `batch_tokens`, longest first, so that little is padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    batches, start = [], 0
    while start < len(order):
        end = start + max(1, batch_tokens // lengths[order[start]])
        batches.append(order[start:end])
        start = end
    return batches


def padded(rows: Sequence[Sequence[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Tokens and mask."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = np.concatenate(rows)
    return tokens, mask.astype(np.int64)


def load_tokenizer(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / TOKENIZER_FILE))


def special_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the model expects before and after a text, such as [CLS] and [SEP]."""
    sample = tokenizer.encode("a")
    own = [place for place, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    return sample.ids[: own[0]], sample.ids[own[-1] + 1 :]

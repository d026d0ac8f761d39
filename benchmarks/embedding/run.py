"""The served encoder beside its original in torch: CPU time and cosine, on the videos of the given tables."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
import transformers

from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost.embedding.v1.embedding_pb2_grpc import EmbeddingServiceStub
from waypost_embedding.commands import ensure_encoder
from waypost_embedding.service import build
from waypost_embedding.settings import DEFAULT_ENCODER
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings

WINDOW = 128  # The original reads no further, so both stop there.
TORCH_BATCH = 32


def texts_of(table: Path, count: int) -> list[str]:
    videos = pl.read_csv(table, infer_schema=False).select(pl.col("^(title|text)$"))
    texts = videos.select(pl.concat_str(pl.all(), separator=". ", ignore_nulls=True).str.strip_chars()).to_series()
    texts = texts.filter(texts != "").unique(maintain_order=True)
    return texts.sample(min(count, len(texts)), seed=0).to_list()


@torch.inference_mode()
def original_vectors(model, tokenizer, texts: list[str]) -> np.ndarray:
    order = np.argsort([len(text) for text in texts])
    vectors = torch.empty(len(texts), model.config.hidden_size)
    for rows in np.split(order, range(TORCH_BATCH, len(order), TORCH_BATCH)):
        batch = [texts[row] for row in rows]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=WINDOW, return_tensors="pt")
        vectors[rows] = (model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(dim=1)
    return torch.nn.functional.normalize(vectors).numpy()


def timed(call, *arguments):
    started = time.process_time()
    return call(*arguments), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--texts", type=int, default=200, help="how many to draw from each table")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # Its idle threads spin, which would count as work.
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_ENCODER)
    model = transformers.AutoModel.from_pretrained(DEFAULT_ENCODER)
    original_vectors(model, tokenizer, ["warm up"])

    with tempfile.TemporaryDirectory() as home, Node(RuntimeSettings(home=home), {"embedding": build}) as node:
        embed = EmbeddingServiceStub(node.channel).Embed
        print(f"publishing into a new home: {timed(ensure_encoder, node)[1]:.2f} s")
        print(f"first call, with loading: {timed(embed, EmbedRequest(texts=['warm up']))[1]:.2f} s")
        queries = [timed(embed, EmbedRequest(texts=[f"how do I solve exercise {n}"]))[1] for n in range(50)]
        print(f"one short text, median: {np.median(queries) * 1000:.1f} ms")
        for table in arguments.tables:
            texts = texts_of(table, arguments.texts)
            tokens = sum(map(len, tokenizer(texts, truncation=True, max_length=WINDOW).input_ids))
            original, torch_seconds = timed(original_vectors, model, tokenizer, texts)
            response, seconds = timed(embed, EmbedRequest(texts=texts, max_tokens=WINDOW - 2))
            cosines = (np.array([vector.values for vector in response.vectors]) * original).sum(axis=1)
            print(
                f"{table}: {len(texts)} texts, {tokens:,} tokens; tokens a CPU second: {tokens / seconds:,.0f}, "
                f"torch {tokens / torch_seconds:,.0f}; cosine: least {cosines.min():.4f}, mean {cosines.mean():.4f}"
            )


if __name__ == "__main__":
    main()

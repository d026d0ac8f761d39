"""The embedding service over gRPC beside sentence-transformers: texts a second, and how their vectors agree."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from waypost.embedding.v1.embedding_pb2 import EmbedRequest
from waypost_embedding.settings import DEFAULT_ENCODER
from waypost_testing.benchmarks import Home, report, text_peer_seconds, timed

WINDOW = 126  # The peer reads no further, so both stop there.


def texts_of(table: Path, count: int) -> list[str]:
    videos = pl.read_csv(table, infer_schema=False).select(pl.col("^(title|text)$"))
    texts = videos.select(pl.concat_str(pl.all(), separator=". ", ignore_nulls=True).str.strip_chars()).to_series()
    texts = texts.filter(texts != "").unique(maintain_order=True)
    return texts.sample(min(count, len(texts)), seed=0).to_list()


def measure(home: Home, title: str, texts: list[str]) -> None:
    with home.serving() as client:
        client.embedding.Embed(EmbedRequest(texts=["warm up"]))
        response, seconds = timed(lambda: client.embedding.Embed(EmbedRequest(texts=texts, max_tokens=WINDOW)))
    peer_seconds = text_peer_seconds(home, "embed", DEFAULT_ENCODER, texts)
    cosines = (np.array([each.values for each in response.vectors]) * np.load(home.folder / "vectors.npy")).sum(1)
    report(title, per_s=len(texts) / seconds, peer_per_s=len(texts) / peer_seconds, least_cosine=cosines.min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", help="of videos")
    parser.add_argument("--texts", type=int, default=400, help="how many to draw from each table")
    options = parser.parse_args()
    with Home.fresh() as home:
        for table in options.tables:
            measure(home, str(table), texts_of(table, options.texts))


if __name__ == "__main__":
    main()

"""Bloom levels: the shipped model and a fine-tuned one on both test sets, and speed beside transformers' pipeline."""

import argparse
from pathlib import Path

import polars as pl

from waypost.bloom_classifier.v1.bloom_classifier_pb2 import ClassifyManyRequest, ClassifyRequest
from waypost_embedding.settings import DEFAULT_ENCODER
from waypost_testing.benchmarks import Home, latency, report, text_peer_seconds, timed

DATA = ["bloom_questions", "bloom_objectives"]


def score(home: Home, folder: Path, title: str) -> None:
    for name in DATA:
        test = folder / "data" / name / "test.csv"
        rows = home("bloom", test, "--no-words", "--output", "csv").output
        report(f"{title}, on {name}", **home.score(folder, "bloom", rows, test))


def speed(home: Home, texts: list[str]) -> None:
    with home.serving() as client:
        bloom = client.bloom_classifier
        report(
            "one text, with its words", **latency(lambda text: bloom.Classify(ClassifyRequest(text=text)), texts[:100])
        )
        _, seconds = timed(lambda: bloom.ClassifyMany(ClassifyManyRequest(texts=texts)))
    report(
        "texts a second",
        waypost=len(texts) / seconds,
        same_encoder=len(texts) / text_peer_seconds(home, "classify", DEFAULT_ENCODER, texts, layers=6),
        bert_base=300 / text_peer_seconds(home, "classify", "google-bert/bert-base-uncased", texts[:300]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds score.py and data/")
    parser.add_argument("--train", nargs="*", choices=DATA, default=DATA)
    options, recipe = parser.parse_known_args()  # The other options go to `train bloom`.
    with Home.fresh() as home:
        score(home, options.folder, "shipped")
        for name in options.train:
            report(name, train_s=home("train", "bloom", options.folder / "data" / name / "train.csv", *recipe).seconds)
            score(home, options.folder, f"trained on {name}")
        if options.train and not recipe:
            speed(home, pl.read_csv(options.folder / "data" / DATA[1] / "test.csv")["text"][:1500].to_list())


if __name__ == "__main__":
    main()

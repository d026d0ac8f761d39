"""Concept extraction: F1 without training, with labels and with distant labels; speed beside KeyBERT and a pipeline."""

import argparse
from pathlib import Path

import polars as pl

from waypost.concept_extractor.v1.concept_extractor_pb2 import Document, ExtractRequest
from waypost_embedding.settings import DEFAULT_ENCODER
from waypost_testing.benchmarks import Home, report, text_peer_seconds, timed

EDUNER_CONCEPTS = "TER,CON,THE,ALG,FRM"
TIMED_TEXTS = 60
LABELLED = {"inspec": ["train.txt", "valid.txt"], "semeval2017": ["train.txt", "dev.txt"]}
DISTANT = {"inspec": ("train.txt", "test.txt", ""), "eduner_zh": ("train.csv", "test.csv", EDUNER_CONCEPTS)}


def score(home: Home, folder: Path, name: str) -> dict[str, float]:
    test = folder / "data/concepts" / name / "test.csv"
    return home.score(folder, "concepts", home("concepts", test, "--output", "csv").output, test)


def speed(home: Home, data: Path, job: str, model: str, layers: int = 0) -> dict[str, float]:
    texts = pl.read_csv(data / "test.csv")["text"][:TIMED_TEXTS].to_list()
    with home.serving() as client:
        extract = client.concept_extractor.Extract
        extract(ExtractRequest(documents=[Document(text="Warm up the phrase miner first.")]))
        _, seconds = timed(lambda: extract(ExtractRequest(documents=[Document(text=text) for text in texts])))
    return {
        "per_s": len(texts) / seconds,
        f"{job}_per_s": len(texts) / text_peer_seconds(home, job, model, texts, layers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds score.py and data/")
    parser.add_argument("--mining", nargs="*", default=["inspec"])
    parser.add_argument("--labelled", nargs="*", default=list(LABELLED))
    parser.add_argument("--distant", nargs="*", default=list(DISTANT))
    options = parser.parse_args()
    data = options.folder / "data/concepts"
    with Home.fresh() as home:
        for name in options.mining:
            times = speed(home, data / name, "keybert", DEFAULT_ENCODER)
            report(f"{name}, mining", **score(home, options.folder, name), **times)
        for name in options.labelled:
            seconds = home("train", "concepts", *(data / name / file for file in LABELLED[name])).seconds
            times = speed(home, data / name, "tag", "FacebookAI/roberta-base", layers=10)
            report(f"{name}, labelled", **score(home, options.folder, name), train_s=seconds, **times)
        for name in options.distant:
            train, test, types = DISTANT[name]
            report(f"{name}, distant", train_s=home("train", "concepts", data / name / train, "--distant").seconds)
            print(home("evaluate", "concepts", data / name / test, "--types", types).output, flush=True)


if __name__ == "__main__":
    main()

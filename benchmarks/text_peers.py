"""Runs one peer over a JSON list of texts, and prints the seconds that it took once loaded and warm.

Usage: python text_peers.py embed|keybert|tag|classify MODEL LAYERS TEXTS [VECTORS]; LAYERS is 0 for all of them.
A pipeline's head is untrained, which costs the same.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import transformers
from keybert import KeyBERT
from sentence_transformers import SentenceTransformer


def prepared(job, name, layers):
    if job == "embed":
        model = SentenceTransformer(name, device="cpu")
        return lambda texts: model.encode(texts, normalize_embeddings=True)
    if job == "keybert":
        model = KeyBERT(SentenceTransformer(name, device="cpu"))
        return lambda texts: model.extract_keywords(texts, keyphrase_ngram_range=(1, 3), top_n=10)
    kind = (
        transformers.AutoModelForTokenClassification
        if job == "tag"
        else transformers.AutoModelForSequenceClassification
    )
    model = kind.from_pretrained(name, **({"num_hidden_layers": layers} if layers else {}))
    task = "token-classification" if job == "tag" else "text-classification"
    pipeline = transformers.pipeline(task, model, tokenizer=name, device="cpu", batch_size=8 if job == "tag" else 32)
    return lambda texts: pipeline(sorted(texts, key=len))


if __name__ == "__main__":
    texts, work = json.loads(Path(sys.argv[4]).read_bytes()), prepared(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    work(["Explain how a warm-up works.", "Then start the clock."])
    started = time.perf_counter()
    results = work(texts)
    print(time.perf_counter() - started)
    if sys.argv[5:]:
        np.save(sys.argv[5], results)

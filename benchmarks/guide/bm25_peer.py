"""Plain BM25 by bm25s, with stems for English and jieba's words for Chinese. Prints each query's best ten."""

import json
import sys
from pathlib import Path

import bm25s
import jieba
import Stemmer


def tokens(texts: list[str], language: str) -> list[list[str]]:
    if language == "en":
        return list(bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("english"), return_ids=False, show_progress=False))
    return [[word for word in jieba.cut_for_search(text.lower()) if word.isalnum()] for text in texts]


language, file = sys.argv[1:]
documents, queries = json.loads(Path(file).read_bytes())
index = bm25s.BM25(corpus=list(documents))
index.index(tokens(list(documents.values()), language), show_progress=False)
found, scores = index.retrieve(tokens(queries, language), k=10, show_progress=False)
print(json.dumps([ids[own > 0].tolist() for ids, own in zip(found, scores, strict=True)]))

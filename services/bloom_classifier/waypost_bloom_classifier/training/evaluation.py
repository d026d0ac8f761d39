"""The heads beside a verb list and a TF-IDF SVM, all on the same held-out texts."""

from collections.abc import Iterator, Mapping, Sequence

import grpc
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from waypost_bloom_classifier.items import words_of
from waypost_bloom_classifier.levels import LEVELS
from waypost_bloom_classifier.networks import Floats
from waypost_bloom_classifier.reports import classified
from waypost_bloom_classifier.training.examples import Examples
from waypost_bloom_classifier.training.recipe import Recipe
from waypost_bloom_classifier.training.scoring import calibration_of, figures

BASELINES, LIVE = ("verbs", "svm"), "live"
_VERBS = (
    "define label list locate match memorise memorize name recall recite recognise recognize remember repeat state",
    "classify describe discuss explain identify illustrate interpret outline summarise summarize understand",
    "apply calculate compute conduct demonstrate employ execute implement operate perform solve use utilise",
    "analyse analyze categorise compare contrast differentiate distinguish examine investigate relate",
    "appraise argue assess criticise criticize critique defend evaluate judge justify rank recommend reflect review",
    "build compose construct create design develop devise formulate generate plan produce propose synthesise",
)


def evaluate(
    channel: grpc.Channel, examples: Examples, names: Sequence[str], recipes: Mapping[str, Recipe]
) -> Iterator[tuple[str, dict[str, float | None], pl.DataFrame]]:
    """Each model's figures and confusion matrix."""
    learned, tested = examples.split(0.2)
    for name in names:
        if name == LIVE:
            chances = classified(channel, tested.texts, False, "").select(f"p_{level}" for level in LEVELS).fill_null(0)
            clipped = chances.to_numpy().clip(1e-4, 1 - 1e-4)
            logits = np.log(clipped / (1 - clipped))
        elif name in BASELINES:
            logits = (_by_verbs if name == "verbs" else _by_svm)(learned, tested.texts)
        else:
            logits = _by_head(learned, tested.texts, recipes[name])
        counts = tested.labels[:, : len(LEVELS)].T @ np.eye(len(LEVELS))[logits[:, : len(LEVELS)].argmax(1)]
        confusion = pl.DataFrame({"level": LEVELS, **dict(zip(LEVELS, counts.T.astype(int), strict=True))})
        uncalibrated = {"calibration_error": None} if name in BASELINES else {}
        yield name, {**figures(logits, tested.labels), **uncalibrated}, confusion


def _by_verbs(learned: Examples, texts: Sequence[str]) -> Floats:
    """Every listed verb's level applies, and the first leads. Without any, it is the commonest level."""
    levels = {verb: level for level, verbs in enumerate(_VERBS) for verb in verbs.split()}
    logits = np.tile(learned.labels.mean(0)[: len(LEVELS)] - 1, (len(texts), 1))
    for row, text in zip(logits, texts, strict=True):
        for place, word in reversed(list(enumerate(words_of(text), 1))):
            if word in levels:
                row[levels[word]] = 1 / place
    return logits


def _by_svm(learned: Examples, texts: Sequence[str]) -> Floats:
    weigher = TfidfVectorizer(analyzer=_words_and_pairs, sublinear_tf=True)
    known, asked = weigher.fit_transform(learned.texts), weigher.transform(texts)
    margins = [
        LinearSVC().fit(known, truth).decision_function(asked) if np.ptp(truth) else np.full(len(texts), -9.0)
        for truth in learned.labels.T[: len(LEVELS)]
    ]
    return np.array(margins, np.float32).T


def _words_and_pairs(text: str) -> list[str]:
    words = words_of(text)
    return words + [f"{first} {second}" for first, second in zip(["^", *words], words, strict=False)]


def _by_head(learned: Examples, texts: Sequence[str], recipe: Recipe) -> Floats:
    from waypost_bloom_classifier.training.tuning import logits_of, tune

    learned, held_out = learned.split(0.1)
    network = tune(learned, held_out, recipe)
    return calibration_of(logits_of(network, held_out.texts), held_out.labels).applied(logits_of(network, texts))

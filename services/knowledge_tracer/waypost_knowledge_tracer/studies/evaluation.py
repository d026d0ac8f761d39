"""Any models on the same splits: by learner, or after each learner's first answers."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import grpc
import numpy as np
import polars as pl

from waypost_knowledge_tracer.answers import Answers, Flags
from waypost_knowledge_tracer.training.corpus import Corpus, check_enough
from waypost_knowledge_tracer.training.metrics import figures
from waypost_knowledge_tracer.training.recipes import WITH_PAL, fitted
from waypost_runtime.console import tell

_TESTED_LEARNERS = 5  # one in so many


def evaluate(
    channel: grpc.Channel,
    names: Sequence[str],
    firsts: Sequence[int | None],
    shares: Sequence[int],
    seeds: int,
    frozen: bool,
) -> pl.DataFrame:
    """Means over the seeds. A split is by learner (None), or trains on the first so many percent of each history."""
    plain = Corpus.read(channel)
    with_pal = plain.with_pal(channel) if WITH_PAL in names else plain
    runs = pl.DataFrame(
        {"split": f"first {first}%" if first else "learners", "data": f"{share}%", "model": name} | run
        for first in firsts
        for share in shares
        for name in names
        for run in _runs(with_pal if name == WITH_PAL else plain, name, first, share, seeds, frozen)
    )
    spread = {"auc_sd": pl.std("auc")} if "auc" in runs.columns and seeds > 1 else {}
    return runs.group_by("split", "data", "model", maintain_order=True).agg(pl.all().mean(), **spread)


def _runs(
    corpus: Corpus, name: str, first: int | None, share: int, seeds: int, frozen: bool
) -> Iterator[dict[str, float]]:
    answers = corpus.answers
    for seed in range(seeds):
        random = np.random.default_rng([seed, 1])
        tested = _later(answers, first) if first else answers.dealt(_TESTED_LEARNERS, random) == 0
        # With less data, the histories that predictions go by are as thin as those that the model learns from.
        learned = ~tested & (random.random(len(answers)) < share / 100)
        check_enough(answers[learned])
        started = time.perf_counter()
        *_, tracer = fitted(name, replace(corpus, answers=answers[learned]).task(seed))
        seconds = time.perf_counter() - started
        shown = tested | learned if first else tested
        asked = replace(answers, correct=np.where(tested, np.nan, answers.correct)) if frozen else answers
        chances = tracer.trace_many(asked[shown], corpus.bank)[tested[shown]]
        tell(f"{name}, seed {seed}: {seconds:.0f} s")
        yield figures(chances, answers.correct[tested]) | {"train_s": seconds}


def _later(answers: Answers, percent: int) -> Flags:
    _, lengths = answers.spans()
    later: Flags = answers.places() >= np.ceil(lengths * percent / 100).repeat(lengths)
    return later

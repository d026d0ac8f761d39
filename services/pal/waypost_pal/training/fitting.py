"""Trains the whole recommender so that the ranker learns only from evidence that has not seen the answer.

An example's counts come from other learners. Its PAL scores come from a PAL that was kept from its view; PAL can spare
only some folds' views, so the other examples teach the ranker to go by the counts alone.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from waypost_pal.features import Evidence
from waypost_pal.histories import Flags, Histories, Ints
from waypost_pal.model import Graph, Model, Transformer, rank_shortlist
from waypost_pal.ranking import figures
from waypost_pal.training.config import TrainingConfig
from waypost_pal.training.corpus import Corpus
from waypost_pal.training.counting import Counter
from waypost_pal.training.examples import Examples, examples_of, joined
from waypost_pal.training.export import export_pal, export_ranker
from waypost_pal.training.network import Pal
from waypost_pal.training.pretraining import Pretraining
from waypost_pal.training.ranker import Ranker, fit_ranker
from waypost_pal.training.topics import topics_of

_TOPICS = 32
_MOST_VALIDATED = 2000


def fit(corpus: Corpus, config: TrainingConfig) -> tuple[Model, dict[str, float]]:
    """The model, and its figures on some learners' last views, scored before anything had learned from them."""
    random = np.random.default_rng(config.seed)
    torch.manual_seed(config.seed)
    histories, library = corpus.histories[corpus.histories.lengths > 0], corpus.library
    prefixes = _latest_prefixes(histories, config.ranker.examples, random)
    owners = histories.starts.searchsorted(prefixes.starts)
    folds = _folds(len(histories), owners, config.ranker.folds, random)
    blended = folds[owners] < config.ranker.blended_folds
    validated = np.zeros_like(blended)
    last_views = np.flatnonzero(blended & (np.diff(owners, append=-1) != 0))
    validated[random.permutation(last_views)[: min(_MOST_VALIDATED, blended.sum() // 4 + 1)]] = True
    topics = np.pad(topics_of(corpus.vectors, _TOPICS), ((0, 1), (0, 0)))
    counter = Counter(histories, folds, len(library.ids))

    def examples(chosen: Flags, pal: Transformer | None) -> list[Examples]:
        batches = []
        for fold in np.unique(folds[owners[chosen]]):
            evidence = Evidence(counter.counts(without_fold=fold), topics, library.syllabus)
            batches += examples_of(prefixes[chosen & (folds[owners] == fold)], evidence, pal)
        return batches

    with _spare_core() as beside:
        unblended = beside.submit(examples, ~blended, None)
        pretraining = early_pal = None
        if config.pal:
            network = Pal(config.pal, topics_of(corpus.vectors, config.pal.width), library.syllabus.courses[:-1])
            pretraining = Pretraining(network, config.pal, histories, random.spawn(1)[0])
            visible = replace(histories, ends=histories.ends.copy())
            np.minimum.at(visible.ends, owners[blended], prefixes.ends[blended])
            early_pal = export_pal(pretraining.until_stalled(visible, prefixes[blended]))

        def ranked() -> tuple[Ranker, Examples]:
            learned = joined([*examples(blended & ~validated, early_pal), *unblended.result()])
            return fit_ranker(learned, config.ranker, random), joined(examples(validated, early_pal))

        ranking = beside.submit(ranked)
        last_network = pretraining.finish() if pretraining else None
        counts, (ranker, validation) = counter.counts(), ranking.result()
    pal = export_pal(last_network) if last_network else None
    model = Model(library.ids, counts, topics, export_ranker(ranker), pal)
    return model, _figures(model.ranker, validation)


def _latest_prefixes(histories: Histories, wanted: int, random: np.random.Generator) -> Histories:
    """About `wanted` prefixes, in the histories' order: each learner's last few, since those are most like today's."""
    depth = 1
    while depth < histories.lengths.max() and np.minimum(histories.lengths - 1, depth + 1).sum() <= wanted:
        depth += 1
    prefixes = histories.before_last(depth)
    return prefixes[np.sort(random.permutation(len(prefixes))[:wanted])]


def _folds(learner_count: int, owners: Ints, fold_count: int, random: np.random.Generator) -> Ints:
    """The learners who give examples are dealt out evenly, so that even a few of them fill the first folds."""
    folds, givers = random.integers(fold_count, size=learner_count), random.permutation(np.unique(owners))
    folds[givers] = np.arange(len(givers)) % fold_count
    return folds


@contextmanager
def _spare_core() -> Iterator[ThreadPoolExecutor]:
    """PAL's small matrices gain little from one more core, so it works on the ranker meanwhile."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads - 1, 1))
    torch.set_flush_denormal(True)  # Softmaxes make many, and a CPU multiplies them very slowly.
    try:
        with ThreadPoolExecutor(1, initializer=torch.set_flush_denormal, initargs=(True,)) as executor:
            yield executor
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def _figures(ranker: Graph, examples: Examples) -> dict[str, float]:
    shortlists = replace(examples.shortlists, of_videos=examples.shortlists.of_videos.astype(np.float32))
    return figures(rank_shortlist(ranker, shortlists, top=10).ranks_of(examples.next_videos))

"""Trains the whole recommender so that the ranker learns only from evidence that has not seen the answer."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waypost_pal.content import Projection, combined
from waypost_pal.graphs import LocalGraph
from waypost_pal.histories import Flags, Floats
from waypost_pal.model import Model, evidence_of, rank_shortlist, with_newcomers
from waypost_pal.newcomers import Placer
from waypost_pal.ranking import figures
from waypost_pal.reruns import Reruns
from waypost_pal.tokens import FIRST_VIDEO
from waypost_pal.training.config import PalConfig, TrainingConfig
from waypost_pal.training.corpus import Corpus
from waypost_pal.training.counting import Counter
from waypost_pal.training.examples import Examples, examples_of, joined
from waypost_pal.training.export import export_pal, export_ranker
from waypost_pal.training.folds import Folds
from waypost_pal.training.network import Pal
from waypost_pal.training.pretraining import Pretraining
from waypost_pal.training.ranker import Ranker, fit_ranker
from waypost_pal.training.ranks import Ranks
from waypost_pal.transformer import Transformer


class Previous(NamedTuple):
    """A model to start from."""

    model: Model
    weights: Mapping[str, Tensor]
    data_end: float


class Trained(NamedTuple):
    model: Model
    weights: dict[str, Tensor]  # PAL's, but for its table
    metrics: dict[str, float]  # on some learners' last views, scored before anything had learned from them


@dataclass(frozen=True)
class Training:
    corpus: Corpus
    config: TrainingConfig
    previous: Previous | None = None
    ranks: Ranks = Ranks()  # noqa: RUF009 (It is frozen.)
    checkpoint: Path | None = None

    def assist(self) -> None:
        """What a rank other than the first does."""
        folds = self._folds(np.random.default_rng(self.config.seed))
        if self.config.pal:
            pretraining = self._pretraining(self.config.pal, folds, self._content()[1])
            pretraining.until_stalled(*folds.kept_from_pal())
            pretraining.finish()

    def fit(self) -> Trained:
        config, library, random = self.config, self.corpus.library, np.random.default_rng(self.config.seed)
        folds, (projection, topics) = self._folds(random), self._content()
        counter = Counter(folds.histories, folds.of_learners, len(library.ids))
        # A previous PAL has seen the older views, so they could not teach a new ranker how far to trust it.
        learned = ~folds.validated & (self.previous is None)

        def examples(chosen: Flags, pal: Transformer | None, new_share: float) -> list[Examples]:
            batches = []
            for fold in np.unique(folds.of_prefixes[chosen]):
                # Some videos pose as new, so that the ranker learns what to make of those that will be.
                new = np.random.default_rng([config.seed, fold]).random(len(topics)) < new_share
                evidence = evidence_of(
                    counter.counts(fold, hidden=new), topics, library.syllabus, new, Reruns.of(library.syllabus.courses)
                )
                own = with_newcomers(pal, self._placer(pal, counter.watched, topics), evidence, topics) if pal else None
                batches += examples_of(folds.prefixes[chosen & (folds.of_prefixes == fold)], evidence, own)
            return batches

        with _spare_core() as beside:
            unblended = beside.submit(examples, learned & ~folds.blended, None, config.ranker.new_share)
            pretraining = self._pretraining(config.pal, folds, topics) if config.pal else None
            early_pal = export_pal(pretraining.until_stalled(*folds.kept_from_pal())) if pretraining else None

            def ranked() -> tuple[Ranker | LocalGraph, list[Examples]]:
                parts = [*examples(learned & folds.blended, early_pal, config.ranker.new_share), *unblended.result()]
                ranker = (
                    self.previous.model.ranker if self.previous else fit_ranker(joined(parts), config.ranker, random)
                )
                return ranker, examples(folds.validated, early_pal, 0)

            ranking = beside.submit(ranked)
            network = pretraining.finish() if pretraining else None
            counts, (ranker, validation) = counter.counts(), ranking.result()
        graph = export_ranker(ranker) if isinstance(ranker, Ranker) else ranker
        pal = export_pal(network) if network else None
        placer = self._placer(pal, counter.watched, topics) if pal else None
        model = Model(library.ids, counts, self.corpus.encoder_version, projection, topics, graph, pal, placer)
        return Trained(model, network.shared_weights() if network else {}, _figures(graph, validation))

    def _folds(self, random: np.random.Generator) -> Folds:
        histories = self.corpus.histories
        after = self.previous.data_end if self.previous else None
        return Folds.of(histories[histories.lengths > 0], self.config.ranker, random, after)

    def _content(self) -> tuple[Projection, Floats]:
        vectors = combined(len(self.corpus.library.ids), self.corpus.text_vectors, self.corpus.concept_vectors)
        projection = Projection.of(vectors, (self.config.pal or PalConfig()).width)
        return projection, projection.topics(vectors)

    def _placer(self, pal: Transformer, watched: Flags, topics: Floats) -> Placer:
        return Placer.of(pal.videos, watched, topics, self.corpus.library.syllabus)

    def _pretraining(self, config: PalConfig, folds: Folds, topics: Floats) -> Pretraining:
        torch.manual_seed(self.config.seed)
        library = self.corpus.library
        network = Pal(config, topics, library.syllabus.courses[:-1])
        if self.previous and (old := self.previous.model.pal):
            tokens = library.numbers(self.previous.model.video_ids) + FIRST_VIDEO
            tokens = np.concatenate([np.arange(FIRST_VIDEO), np.where(tokens < FIRST_VIDEO, -1, tokens)])
            network.start_from(self.previous.weights, tokens[tokens >= 0], old.table[tokens >= 0])
            config = replace(config, max_epochs=1)
        return Pretraining(network, config, folds.histories, self.config.seed, self.ranks, self.checkpoint)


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


def _figures(ranker: LocalGraph, batches: list[Examples]) -> dict[str, float]:
    if not batches:
        return {}
    examples = joined(batches)
    shortlists = replace(examples.shortlists, of_videos=examples.shortlists.of_videos.astype(np.float32))
    return figures(rank_shortlist(ranker, shortlists, top=10).ranks_of(examples.next_videos))

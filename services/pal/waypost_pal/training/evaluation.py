"""Leave-one-out evaluation over the whole catalogue, through the served form of a model trained for the purpose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from waypost_pal.features import SHORTLIST, batch_size
from waypost_pal.histories import Flags, Floats, Histories
from waypost_pal.model import Model
from waypost_pal.ranking import Ranking, figures
from waypost_pal.shortlist import best_open, recency_of
from waypost_pal.syllabus import Syllabus
from waypost_pal.training.config import MODELS, TrainingConfig
from waypost_pal.training.corpus import Corpus, check_enough
from waypost_pal.training.fitting import fit

_TOP = 10


def evaluate(corpus: Corpus, config: TrainingConfig = MODELS["pal"]) -> list[dict[str, str | int | float]]:
    """A row of figures for each way of ranking."""
    histories, prefixes = corpus.histories, corpus.histories.before_last(1)
    ends = histories.ends.copy()
    ends[histories.ends.searchsorted(prefixes.ends, side="right")] = prefixes.ends
    visible = replace(histories, ends=ends)
    check_enough(visible, "three")
    model, _ = fit(replace(corpus, histories=visible), config)

    everything = np.ones(len(model.video_ids), dtype=bool)
    step = batch_size(len(everything), SHORTLIST)
    batches = [prefixes[start : start + step] for start in range(0, len(prefixes), step)]
    rows: list[dict[str, str | int | float]] = []
    for name, rank in _rankers(model, corpus.library.syllabus, everything).items():
        ranks = np.concatenate([rank(batch).ranks_of(batch.videos[batch.ends]) for batch in batches])
        rows.append({"ranker": name, "learners": len(ranks), **figures(ranks)})
    return rows


def _rankers(model: Model, syllabus: Syllabus, everything: Flags) -> dict[str, Callable[[Histories], Ranking]]:
    def by(scores: Floats, batch: Histories) -> Ranking:
        weights = np.pad(np.broadcast_to(scores - scores.min(), (len(batch), len(everything))), ((0, 0), (0, 1)))
        videos, is_open = best_open(weights, recency_of(batch, len(everything)), everything, _TOP)
        return Ranking.of(videos, np.take_along_axis(weights, videos, 1), is_open, _TOP)

    pal, without_pal = model.pal, replace(model, pal=None)
    assert pal is not None
    return {
        "popularity": lambda batch: by(model.counts.viewers[:-1].astype(np.float32), batch),
        "pal": lambda batch: by(pal.logits(batch), batch),
        "counts": lambda batch: without_pal.rank(batch, syllabus, everything, _TOP),
        "blend": lambda batch: model.rank(batch, syllabus, everything, _TOP),
    }

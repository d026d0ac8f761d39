"""Leave-one-out evaluation over the whole catalogue, through the served form of a model trained for the purpose."""

from dataclasses import replace

import numpy as np

from waypost_pal.features import SHORTLIST, batch_size
from waypost_pal.histories import Floats, Histories
from waypost_pal.model import Fitted
from waypost_pal.ranking import figures
from waypost_pal.training.config import MODELS, TrainingConfig
from waypost_pal.training.corpus import Corpus, check_enough
from waypost_pal.training.fitting import Training
from waypost_pal.training.protocols import MOST_CASES, Judge

_TOP = 10


def evaluate(corpus: Corpus, config: TrainingConfig = MODELS["pal"]) -> list[dict[str, str | int | float]]:
    """A row of figures for each way of ranking."""
    cases = corpus.histories.before_last(1)
    visible = corpus.histories.cut_at(cases)
    check_enough(visible, "three")
    cases = cases.sample(MOST_CASES)
    model = Training(replace(corpus, histories=visible), config).fit().model
    fitted, judge = model.fitted(corpus.library), Judge.of(visible, len(model.video_ids))
    assert fitted.pal is not None
    viewers = judge.viewers.astype(np.float32)
    ranks = {
        "popularity": judge.ranks(lambda some: np.broadcast_to(viewers, (len(some), len(viewers))), cases)["catalogue"],
        "pal": judge.ranks(fitted.pal.logits, cases)["catalogue"],
        "counts": served_ranks(replace(fitted, pal=None), cases),
        "blend": served_ranks(fitted, cases),
    }
    return [{"ranker": name, "learners": len(cases), **figures(each)} for name, each in ranks.items()]


def served_ranks(model: Fitted, cases: Histories) -> Floats:
    everything, step = np.ones(len(model.evidence.new) - 1, dtype=bool), batch_size(SHORTLIST)
    batches = (cases[start : start + step] for start in range(0, len(cases), step))
    return np.concatenate([model.rank(each, everything, _TOP).ranks_of(each.videos[each.ends]) for each in batches])

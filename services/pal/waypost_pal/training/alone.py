"""PAL without the counts and the ranker, as the paper's tables measure it."""

from collections.abc import Callable

import numpy as np
import torch

from waypost_pal.content import Projection, combined
from waypost_pal.histories import Histories
from waypost_pal.training.config import ALONE
from waypost_pal.training.corpus import Corpus
from waypost_pal.training.export import export_pal
from waypost_pal.training.network import Pal
from waypost_pal.training.pretraining import Pretraining
from waypost_pal.training.protocols import Scorer
from waypost_pal.training.ranks import Ranks


def fit_alone(
    corpus: Corpus,
    visible: Histories,
    held_out: Histories,
    *,
    text: bool,
    concepts: bool,
    course: bool,
    seed: int,
    after_epoch: Callable[[float, Scorer], object],
) -> Scorer:
    torch.manual_seed(seed)
    kinds = [corpus.text_vectors] * text + [corpus.concept_vectors] * concepts
    vectors, courses = combined(len(corpus.library.ids), *kinds), corpus.library.syllabus.courses[:-1]
    topics = Projection.of(vectors, ALONE.width).topics(vectors)
    network = Pal(ALONE, topics, courses if course else np.zeros_like(courses))
    pretraining = Pretraining(network, ALONE, corpus.histories, seed, Ranks(), None)
    pretraining.until_stalled(visible, held_out, lambda loss, average: after_epoch(loss, export_pal(average).logits))
    return export_pal(pretraining.finish()).logits

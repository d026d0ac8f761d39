"""How alike consecutive videos are, by their text and by their concepts (Zhong et al., section 3.3.3)."""

from collections.abc import Iterator, Mapping

import grpc
import numpy as np
import polars as pl

from waypost.catalog.v1.catalog_pb2 import Video
from waypost_pal.content import TextEncoder, of_unit_length
from waypost_pal.histories import Floats, Ints

SAMPLE_SIZE = 385  # z^2 p (1 - p) / d^2, rounded up, for z = 1.96, p = 0.5 and d = 0.05
_LATEST_VIEWS = 200
_FIGURES = {"kind": str, "discipline": str, "learners": int, "similarity": float, "chance": float, "positive": float}


def coherence(channel: grpc.Channel, views: pl.DataFrame, catalog: Mapping[str, Video]) -> pl.DataFrame:
    """A row for each kind of vector and discipline. Only a sample's videos are encoded, which is most of the work."""
    learners = views.select("learner", "discipline").filter(pl.len().over("learner") > 1).unique(maintain_order=True)
    sample = learners.sample(fraction=1, shuffle=True, seed=0).group_by("discipline").head(SAMPLE_SIZE)
    views = views.join(sample, on="learner", how="semi", maintain_order="left")
    views = views.filter(pl.int_range(pl.len(), 0, -1).over("learner") <= _LATEST_VIEWS)
    views = views.with_columns(video=pl.col("video_id").rank("dense").cast(pl.Int64) - 1)
    videos = [catalog.get(video_id, Video()) for video_id in views["video_id"].unique().sort()]
    encoder = TextEncoder(channel)
    kinds = {"text": encoder.text_vectors(videos), "concepts": encoder.concept_vectors(videos)}
    rows = [(kind, *row) for kind, vectors in kinds.items() for row in _by_discipline(views, _centred(vectors))]
    return pl.DataFrame(rows, _FIGURES, orient="row").sort("learners", "discipline", descending=[True, False])


def _by_discipline(views: pl.DataFrame, vectors: Floats) -> Iterator[tuple[object, ...]]:
    for (discipline,), own in views.group_by("discipline"):
        learners, videos = own["learner"].to_numpy(), own["video"].to_numpy()
        steps = np.flatnonzero(learners[1:] == learners[:-1])
        earlier, later = videos[steps], videos[steps + 1]
        means = _mean_similarities(learners[steps], earlier, later, vectors)
        if len(means):
            strangers = np.random.default_rng(0).permutation(later)
            by_chance = _mean_similarities(learners[steps], earlier, strangers, vectors)
            yield discipline, len(means), means.mean(), by_chance.mean() if len(by_chance) else None, (means > 0).mean()


def _mean_similarities(learners: Ints, first: Ints, second: Ints, vectors: Floats) -> Floats:
    """One for each learner who has a pair of different videos with vectors."""
    described = np.asarray(vectors.any(1))
    kept = described[first] & described[second] & (first != second)
    similarities = np.einsum("pd,pd->p", vectors[first[kept]], vectors[second[kept]])
    owners = np.unique(learners[kept], return_inverse=True)[1]
    return np.bincount(owners, similarities) / np.bincount(owners)


def _centred(vectors: Floats) -> Floats:
    """Any two of an encoder's vectors have a positive product, so the paper's threshold of 0 needs their mean gone."""
    units = of_unit_length(vectors)
    described = units.any(1, keepdims=True)
    return of_unit_length((units - units.sum(0) / max(int(described.sum()), 1)) * described)

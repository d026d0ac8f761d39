"""Answers a batch of learners with one model version and one state of the catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from waypost_pal.access import Access, Gates
from waypost_pal.encoding import Encoder
from waypost_pal.fallback import FallbackRanker
from waypost_pal.features import batch_size
from waypost_pal.graphs import GraphUnavailableError
from waypost_pal.histories import NO_VIDEO, Flags, Floats, Histories
from waypost_pal.model import Fitted
from waypost_pal.reasons import reasons
from waypost_pal.transformer import Transformer
from waypost_pal.viewings import Viewings
from waypost_runtime.errors import failed_precondition


class Fallback(IntEnum):
    """Numbered as in pal.proto."""

    NONE = 0
    UNTRAINED = 1
    NO_HISTORY = 2
    UNKNOWN_VIDEOS = 3
    TRITON_UNAVAILABLE = 4


@dataclass(frozen=True)
class Answer:
    learner_id: str
    fallback: Fallback
    videos: list[tuple[str, float, str]]  # id, score, reason


class Recommender:
    def __init__(
        self, version: str, gates: Gates, popularity: Floats, model: Fitted | None, remote: Transformer | None = None
    ) -> None:
        """`remote` holds the graphs that run on Triton."""
        self.version, self.gates, self.library = version, gates, gates.library
        self._in_process = model.pal if model else None
        if model and model.pal and remote:
            model = replace(model, pal=replace(remote, table=model.pal.table))
        self._model = model
        self._fallback = FallbackRanker(self.library.syllabus, popularity)
        self._seen = np.zeros(len(self.library.ids), dtype=bool)
        if model:
            self._seen = model.evidence.counts.viewers[model.evidence.counted(np.arange(len(self._seen)))] > 0

    @cached_property
    def encoder(self) -> Encoder:
        if not (self._model and self._model.pal and self._in_process):
            raise failed_precondition("vectors need a model with PAL; `waypost train pal` makes one")
        return Encoder(self.library, self._model.pal, self._in_process)

    def answers(self, viewings: Viewings, access: Access, top: int) -> Iterator[list[Answer]]:
        """In batches of bounded memory, in the learners' order."""
        histories, ids = viewings.histories(self.library.numbers), self.library.ids
        fallbacks, allowed = self._fallbacks(viewings, histories), access.allowed()
        step = 1 if access.is_personal else batch_size(top)
        for start in range(0, len(histories), step):
            rows = slice(start, start + step)
            batch, own = histories[rows], fallbacks[rows]
            if access.is_personal:
                allowed = access.allowed(ids[video] for video in batch.videos[batch.views()[1]].tolist())
            by_model = np.array(own) == Fallback.NONE
            try:
                videos = self._videos(self._model, batch, by_model, allowed, top)
            except GraphUnavailableError:
                videos = self._videos(self._model and replace(self._model, pal=None), batch, by_model, allowed, top)
                own = [fallback or Fallback.TRITON_UNAVAILABLE for fallback in own]
            yield list(map(Answer, viewings.learner_ids[rows], own, videos))

    def _fallbacks(self, viewings: Viewings, histories: Histories) -> list[Fallback]:
        if self._model is None:
            return [Fallback.UNTRAINED] * len(histories)
        seen_before = np.concatenate([[0], self._seen[histories.videos].cumsum()])
        seen = seen_before[histories.ends] - seen_before[histories.starts]
        return [
            Fallback.NONE if seen_views else Fallback.UNKNOWN_VIDEOS if views else Fallback.NO_HISTORY
            for seen_views, views in zip(seen.tolist(), viewings.lengths.tolist(), strict=True)
        ]

    def _videos(
        self, model: Fitted | None, histories: Histories, by_model: Flags, allowed: Flags, top: int
    ) -> list[list[tuple[str, float, str]]]:
        if not allowed.any():
            return [[] for _ in range(len(histories))]
        ids, shape = self.library.ids, (len(histories), top)
        videos, scores = np.empty(shape, np.int64), np.empty(shape)
        if model and by_model.any():
            ranking = model.rank(histories[by_model], allowed, top)
            videos[by_model], scores[by_model] = ranking.videos, ranking.scores
        if not by_model.all():
            ranking = self._fallback.rank(histories[~by_model], allowed, top)
            videos[~by_model], scores[~by_model] = ranking.videos, ranking.scores
        texts = reasons(histories, videos, self.library, model.evidence.counts if model else None)
        return [
            [(ids[video], score, text) for video, score, text in zip(*row, strict=True) if video != NO_VIDEO]
            for row in zip(videos.tolist(), scores.tolist(), texts, strict=True)
        ]

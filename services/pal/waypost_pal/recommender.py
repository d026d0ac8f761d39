"""Answers a batch of learners with one model version and one state of the catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from waypost_pal.fallback import FallbackRanker
from waypost_pal.features import batch_size
from waypost_pal.histories import NO_VIDEO, Flags, Floats, Histories
from waypost_pal.library import Library
from waypost_pal.model import Model
from waypost_pal.reasons import reasons
from waypost_pal.viewings import Viewings


class Fallback(IntEnum):
    """Numbered as in pal.proto."""

    NONE = 0
    UNTRAINED = 1
    NO_HISTORY = 2
    UNKNOWN_VIDEOS = 3


@dataclass(frozen=True)
class Answer:
    learner_id: str
    fallback: Fallback
    videos: list[tuple[str, float, str]]  # id, score, reason


class Recommender:
    def __init__(self, version: str, model: Model | None, library: Library, popularity: Floats) -> None:
        self.version, self.library, self._model = version, library, model
        self._fallback = FallbackRanker(library.syllabus, popularity)
        self._seen = np.zeros(len(library.ids), dtype=bool)
        if model:
            self._seen[: len(model.video_ids)] = model.counts.viewers[:-1] > 0

    def answers(self, viewings: Viewings, allowed: Flags, top: int) -> Iterator[list[Answer]]:
        """In batches of bounded memory, in the learners' order."""
        histories = viewings.histories(self.library.numbers)
        fallbacks = self._fallbacks(viewings, histories)
        step = batch_size(len(allowed), top)
        for start in range(0, len(histories), step):
            batch = slice(start, start + step)
            videos = self._videos(histories[batch], np.array(fallbacks[batch]) == Fallback.NONE, allowed, top)
            yield list(map(Answer, viewings.learner_ids[batch], fallbacks[batch], videos))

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
        self, histories: Histories, by_model: Flags, allowed: Flags, top: int
    ) -> list[list[tuple[str, float, str]]]:
        if not allowed.any():
            return [[] for _ in range(len(histories))]
        model, ids, shape = self._model, self.library.ids, (len(histories), min(top, len(allowed)))
        videos, scores = np.empty(shape, np.int64), np.empty(shape)
        if model and by_model.any():
            ranking = model.rank(histories[by_model], self.library.syllabus, allowed, top)
            videos[by_model], scores[by_model] = ranking.videos, ranking.scores
        if not by_model.all():
            ranking = self._fallback.rank(histories[~by_model], allowed, top)
            videos[~by_model], scores[~by_model] = ranking.videos, ranking.scores
        texts = reasons(histories, videos, self.library, model.counts if model else None)
        return [
            [(ids[video], score, text) for video, score, text in zip(*row, strict=True) if video != NO_VIDEO]
            for row in zip(videos.tolist(), scores.tolist(), texts, strict=True)
        ]

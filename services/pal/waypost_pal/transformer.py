"""PAL in its served form. The graphs read vectors, not video numbers, so a new video needs only a row in the table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from waypost_pal.graphs import Graph
from waypost_pal.histories import NO_VIDEO, Floats, Histories, Ints
from waypost_pal.tokens import FIRST_VIDEO, tokenize

WATCHED_REACH = 256  # how far back PAL knows which videos are watched, and leaves them out
MOST_ROWS = 256  # in one run of a graph


@dataclass(frozen=True)
class Guess:
    """PAL's reading of a [MASK] appended to each history."""

    states: Floats  # [histories, width + 1]; a video's logit is the product with its row of `videos`
    picks: Ints  # [histories, few]: the likeliest videos that are not watched, or NO_VIDEO
    videos: Floats

    def chances(self, videos: Ints) -> Floats:
        """For each history's own videos, [histories, any]. The picks hold nearly all of a softmax, and stand for it."""
        rivals = np.where(self.picks == NO_VIDEO, -1e4, self._logits(self.picks))
        excess = self._logits(videos) - np.logaddexp.reduce(rivals, 1, keepdims=True)
        chances: Floats = np.exp(excess.clip(-30, 0))
        return chances

    def _logits(self, videos: Ints) -> Floats:
        logits: Floats = (self.videos.take(videos, axis=0) @ self.states[:, :, None])[..., 0]
        return logits


@dataclass(frozen=True)
class Transformer:
    next_graph: Graph
    encoder_graph: Graph
    window: int
    table: Floats  # [tokens, width + 1]: token plus course embedding, then the output bias
    trained_videos: int  # those that the graph searches; the table may hold more

    @property
    def videos(self) -> Floats:
        return self.table[FIRST_VIDEO:]

    def guess(self, histories: Histories) -> Guess:
        watched, _ = histories.latest(min(int(histories.lengths.max()), WATCHED_REACH))
        watched[watched >= self.trained_videos] = NO_VIDEO
        states, picks = self.next_graph.run(**self._inputs(histories), watched=watched)
        picks[picks >= self.trained_videos] = NO_VIDEO
        return Guess(np.concatenate([states, np.ones((len(states), 1), np.float32)], 1), picks, self.videos)

    def logits(self, histories: Histories) -> Floats:
        """[histories, videos]"""
        return self.guess(histories).states @ self.videos.T

    def encode(self, histories: Histories) -> Floats:
        """[histories, width]: the state of [CLS], or zeros for an empty history."""
        states = np.zeros((len(histories), self.table.shape[1] - 1), np.float32)
        by_length = histories.lengths.argsort()[np.count_nonzero(histories.lengths == 0) :]
        for start in range(0, len(by_length), MOST_ROWS):
            rows = by_length[start : start + MOST_ROWS]
            [states[rows]] = self.encoder_graph.run(**self._inputs(histories[rows]))
        return states

    def _inputs(self, histories: Histories) -> dict[str, Any]:
        tokens, pauses, last = tokenize(histories, self.window)
        return {"vectors": self.table[tokens, :-1], "pauses": pauses, "last": last}

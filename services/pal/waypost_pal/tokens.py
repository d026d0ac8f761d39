"""A history as PAL's input, the same in training and serving."""

import numpy as np

from waypost_pal.histories import Histories, Ints

CLS, MASK, FIRST_VIDEO = 0, 1, 2
_PAUSE_EDGES = np.array([5, 15, 45, 120, 300, 600, 1200, 3600, 4 * 3600, 86_400, 7 * 86_400, 30 * 86_400, np.inf])
PAUSE_KINDS = len(_PAUSE_EDGES) + 1  # NaN sorts after infinity, so an unknown pause has a kind of its own


def tokenize(histories: Histories, window: int) -> tuple[Ints, Ints, Ints]:
    """[CLS] and each history's last `window` videos, the pause before each, and the index of the last real token.

    Padding follows the last token, where nothing attends to it.
    """
    lengths = np.minimum(histories.lengths, window)
    places = (histories.ends - lengths)[:, None] + np.arange(-1, lengths.max())
    tokens = histories.videos.take(places, mode="clip") + FIRST_VIDEO
    tokens[:, 0] = CLS
    times = np.where(places >= histories.starts[:, None], histories.times.take(places, mode="clip"), np.nan)
    pauses = np.zeros(tokens.shape, np.int64)
    pauses[:, 1:] = _PAUSE_EDGES.searchsorted(times[:, 1:] - times[:, :-1])
    return tokens, pauses, lengths

"""From the token classifier's scores to the chances of spans.

Each token is outside a concept, a single-token one, or one's beginning, inside or end. Only sequences in which every
span that begins also ends are counted, which makes this a conditional random field without learned transitions.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

OUTSIDE, SINGLE, BEGIN, INSIDE, END = range(5)
COUNT = 5
NEVER = -40.0  # Added to a score, it rules the tag out.
_LONGEST = 48

Floats = NDArray[np.float64]


def marginals(scores: NDArray[np.floating]) -> Floats:
    """[tokens, tags] to each tag's chance. A span may be open at either end, as at a window's edge."""
    weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), 2 * NEVER), dtype=np.float64)
    steps = np.column_stack([weights[:, OUTSIDE] + weights[:, SINGLE], weights[:, BEGIN:]]).tolist()
    # The odds that a span is open between two tokens, given those before and given those after.
    before, after = [1.0], [1.0]
    for closed, begin, inside, end in steps:
        before.append((begin + before[-1] * inside) / (closed + before[-1] * end))
    for closed, begin, inside, end in reversed(steps):
        after.append((end + after[-1] * inside) / (closed + after[-1] * begin))
    weights[:, [INSIDE, END]] *= np.array(before[:-1])[:, None]
    weights[:, [BEGIN, INSIDE]] *= np.array(after[-2::-1])[:, None]
    chances: Floats = weights / weights.sum(axis=1, keepdims=True)
    return chances


def likely_spans(chances: Floats, least: float) -> Iterator[tuple[int, int, float]]:
    """First token, last token and chance of every span that reaches `least`. Below one half they may overlap."""
    for token in np.flatnonzero(chances[:, SINGLE] >= least).tolist():
        yield token, token, float(chances[token, SINGLE])
    going_on = (chances[:, INSIDE] / (chances[:, INSIDE] + chances[:, END] + 1e-30)).tolist()
    for first in np.flatnonzero(chances[:, BEGIN] >= least).tolist():
        still_open = float(chances[first, BEGIN])
        for last in range(first + 1, min(first + _LONGEST, len(going_on))):
            if (chance := still_open * (1 - going_on[last])) >= least:
                yield first, last, chance
            if (still_open := still_open * going_on[last]) < least:
                break

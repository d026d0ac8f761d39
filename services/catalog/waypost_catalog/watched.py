"""Which cues a learner really saw."""

import math
from collections.abc import Sequence

import numpy as np

from waypost.catalog.v1.catalog_pb2 import Stretch, Subtitles, Video, WatchedText
from waypost_runtime.errors import invalid_argument

_SHORTEST_CUE = 0.01  # Seconds. A cue of no length is a moment, played or not.


def watched_text(video: Video, stretches: Sequence[Stretch], language: str) -> WatchedText:
    if not all(math.isfinite(stretch.end - stretch.start) and stretch.start <= stretch.end for stretch in stretches):
        raise invalid_argument("a stretch needs a finite start, and an end that is not before it")
    if not video.subtitles:
        return WatchedText()
    track = _track(video.subtitles, language)
    bounds = np.array(sorted((stretch.start, stretch.end) for stretch in stretches) or [(0.0, 0.0)])
    bounds = bounds.clip(video.clip_start, video.clip_end or None)
    # Each stretch starts no earlier than the earlier ones end, so that what was played twice counts once.
    reached = np.maximum.accumulate(bounds[:, 1])
    begins = np.maximum(bounds[:, 0], np.concatenate([bounds[:1, 0], reached[:-1]]))
    total = np.cumsum(reached - begins)
    moments = np.column_stack([begins, reached]).ravel()
    played_by_then = np.column_stack([total - (reached - begins), total]).ravel()
    starts = np.array(track.starts[:])
    ends = np.maximum(track.ends[:], starts + _SHORTEST_CUE)
    played = np.interp(ends, moments, played_by_then) - np.interp(starts, moments, played_by_then)
    texts = track.texts[:]
    text = " ".join(texts[at] for at in np.flatnonzero(played >= (ends - starts) / 2).tolist())
    return WatchedText(text=text.replace("\n", " "), language=track.language)


def _track(tracks: Sequence[Subtitles], language: str) -> Subtitles:
    wanted = language.lower().replace("_", "-")

    def fit(track: Subtitles) -> tuple[bool, bool]:
        held = track.language.lower()
        return held == wanted, held.partition("-")[0] == wanted.partition("-")[0]

    return max(tracks, key=fit) if wanted else tracks[0]

"""Counts transitions once, then gives the sums over all learners or over all but one fold of them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost_pal.counts import CONTEXT_VIEWS, LOG_SCALE, Counts, contexts_of
from waypost_pal.histories import Flags, Floats, Histories, Ints
from waypost_pal.pairs import VIDEO_BITS, VIDEO_MASK, PairTable, pair_keys, strongest

# The channel of a pair of views that lie 1, 2, ... steps apart. Views further apart than this are not paired.
_LAG_CHANNELS = [0] + [1] * 4 + [2] * 15
_MOST_ERAS, _MOST_ERA_CELLS = 192, 4_000_000  # a large catalogue gets fewer eras
_SITTING_SECONDS = 1800
_FOLLOWERS, _PREDECESSORS = 24, 3
# Past these sizes, views are paired over fewer steps, and what only one learner did is not kept.
_MOST_PAIRED_VIEWS, _FEWEST_LAGS, _LARGE = 20_000_000, 5, 1_000_000

_Codes = NDArray[np.signedinteger[Any]]


class Tally:
    """How often each key occurs in each channel, with any fold's share ready to be taken out exactly."""

    def __init__(
        self, keys: Ints, rows: Ints, channels: _Codes | int, channel_count: int, folds: _Codes, least: int = 0
    ) -> None:
        """A row of -1 is not counted. Keys that occur less than `least` times were left out."""
        self.keys, self._shape, self._least = keys, (len(keys), channel_count), least
        cells, kept = rows * channel_count + channels, rows >= 0
        self._total = self._sum(cells[kept])
        self._cells, self._folds = cells[kept & (folds >= 0)], folds[kept & (folds >= 0)]

    def without(self, fold: int | None) -> Floats:
        counts = self._total - self._sum(self._cells[self._folds == fold] if fold is not None else self._cells[:0])
        if self._least > 1:  # A key that is kept only thanks to this fold would give its answer away.
            counts[counts.sum(1) < self._least] = 0
        return counts

    def _sum(self, cells: Ints) -> Floats:
        return np.bincount(cells, minlength=self._shape[0] * self._shape[1]).reshape(self._shape).astype(np.float32)


class Counter:
    def __init__(self, histories: Histories, folds: Ints, video_count: int) -> None:
        """`folds` holds each history's fold. Only a first view counts as a step, since only those are recommended."""
        self._video_count = video_count
        owners, places = histories.views()
        first = histories.first_views()[places]
        owners, places = owners[first], places[first]
        prefixes = replace(histories, starts=histories.starts[owners], ends=places)
        videos, times, view_folds = histories.videos[places], histories.times[places], folds.astype(np.int8)[owners]
        least = 2 if len(videos) > _LARGE else 1
        self.watched = np.bincount(videos, minlength=video_count) > 0

        known_times = times[np.isfinite(times)]
        era_count = int(np.clip(_MOST_ERA_CELLS // video_count, 1, _MOST_ERAS)) if len(known_times) else 1
        self._era_edges = np.quantile(known_times, np.arange(1, era_count) / era_count) if era_count > 1 else times[:0]
        eras, every_video = self._era_edges.searchsorted(times), np.arange(video_count + 1)
        self._by_era = Tally(every_video, videos, eras, era_count, view_folds)
        opens = (prefixes.lengths == 0) | (times - histories.times[places - 1] > _SITTING_SECONDS)
        self._openings = Tally(every_video, videos[opens], (prefixes.lengths[opens] > 0) * 1, 2, view_folds[opens])
        self._pairs = _tally_pairs(prefixes, view_folds, least)
        keys = self._pairs.keys
        self._reversed = keys.searchsorted(pair_keys(keys & VIDEO_MASK, keys >> VIDEO_BITS))

        latest, latest_times = prefixes.latest(CONTEXT_VIEWS)
        contexts = contexts_of(latest, self._era_edges.searchsorted(latest_times[:, 0]), era_count)
        keys, rows = _frequent(pair_keys(contexts, videos[:, None]).ravel(), least)
        self._contexts = Tally(keys, rows, 0, 1, view_folds.repeat(contexts.shape[1]), least)

    def counts(self, without_fold: int | None = None, hidden: Flags | None = None) -> Counts:
        """The `hidden` videos count as never watched."""
        shown = np.append(np.ones(self._video_count, dtype=bool) if hidden is None else ~hidden, True)[:, None]
        by_era = self._by_era.without(without_fold) * shown
        viewers = by_era.sum(1)
        keys, ahead = self._pairs.keys, self._pairs.without(without_fold)
        step, soon, later = (ahead * (shown[keys >> VIDEO_BITS] & shown[keys & VIDEO_MASK])).T
        contexts = self._contexts.without(without_fold) * shown[self._contexts.keys & VIDEO_MASK]
        within_five = step + soon
        after = within_five + later
        back, before = step[self._reversed], after[self._reversed]
        source_viewers, target_viewers = viewers[keys >> VIDEO_BITS], viewers[keys & VIDEO_MASK]
        could_follow = np.maximum(source_viewers - before, after) + 1  # those who had not yet watched the target
        together = (after + before) / np.sqrt((source_viewers + 1) * (target_viewers + 1))
        shares = np.sqrt([step / could_follow, within_five / could_follow, together])
        logs = np.log1p([step, after, back, before]) / LOG_SCALE
        pull = (3 * step + within_five + 0.3 * back + 0.1 * (after + before)) / (4 * source_viewers + 4)
        followers, follower_shares = strongest(keys, pull, self._video_count, _FOLLOWERS)
        predecessors, _ = strongest(keys, back, self._video_count, _PREDECESSORS)
        return Counts(
            pairs=PairTable.of(keys, np.concatenate([logs, shares]).T.copy()),
            contexts=PairTable.of(self._contexts.keys, np.log1p(contexts) / LOG_SCALE),
            followers=followers,
            follower_shares=follower_shares,
            predecessors=predecessors,
            viewers=viewers.astype(np.int64),
            popularity=np.log1p(np.column_stack([viewers, self._openings.without(without_fold) * shown])) / LOG_SCALE,
            trends=_trends(by_era),
            debuts=np.where(viewers > 0, (by_era > 0).argmax(1), by_era.shape[1]).astype(np.float32),
            era_edges=self._era_edges,
        )


def _frequent(keys: Ints, least: int) -> tuple[Ints, Ints]:
    """The distinct keys that occur at least so often, and each occurrence's row among them, or -1."""
    distinct, rows, counts = np.unique(keys, return_inverse=True, return_counts=True)
    kept = counts >= least
    return distinct[kept], np.where(kept, kept.cumsum() - 1, -1)[rows]


def _tally_pairs(prefixes: Histories, folds: _Codes, least: int) -> Tally:
    lengths = prefixes.lengths
    videos, ends = prefixes.videos, prefixes.ends
    by_video = videos.argsort(kind="stable")
    repeats = np.flatnonzero(np.diff(videos[by_video]) == 0)
    repeated_at = np.full(len(videos), len(videos))
    repeated_at[by_video[repeats]] = by_video[repeats + 1]
    # Only the latest of a learner's repeated views is paired, so that a count is a number of learners.
    lags = [
        (lag, channel, (lengths >= lag) & (repeated_at.take(ends - lag, mode="clip") > ends))
        for lag, channel in enumerate(_LAG_CHANNELS[: max(_MOST_PAIRED_VIEWS // len(ends), _FEWEST_LAGS)], 1)
    ]
    seen, rows = _frequent(
        np.concatenate([pair_keys(videos[ends[kept] - lag], videos[ends[kept]]) for lag, _, kept in lags]), least
    )
    keys, _ = _frequent(np.concatenate([seen, pair_keys(seen & VIDEO_MASK, seen >> VIDEO_BITS)]), 1)
    channels = np.repeat(np.array([channel for _, channel, _ in lags], np.int8), [kept.sum() for _, _, kept in lags])
    pair_folds = np.concatenate([folds[kept] for _, _, kept in lags])
    return Tally(
        keys, np.append(keys.searchsorted(seen), -1)[rows], channels, max(_LAG_CHANNELS) + 1, pair_folds, least
    )


def _trends(by_era: Floats) -> Floats:
    eras = np.arange(by_era.shape[1])
    ahead = (eras - eras[:, None]) * _MOST_ERAS / len(eras)
    kernels = [
        0.95 ** np.abs(ahead),
        0.3 ** np.abs(ahead),
        *((ahead > 0) * rate ** np.abs(ahead) for rate in (0.7, 0.97)),
    ]
    smoothed = np.stack(
        [np.where(kernel > 1e-4, kernel, 0).astype(np.float32) @ by_era.T for kernel in kernels], axis=1
    )
    shares: Floats = smoothed / (smoothed.sum(2, keepdims=True) + 1)
    return shares

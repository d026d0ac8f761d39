"""The ranker's input: a shortlist for each history, and the evidence for each video on it.

Training and serving both call `features`; one learner is a batch of one.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from waypost_pal.counts import Counts, contexts_of
from waypost_pal.histories import NO_VIDEO, Flags, Floats, Histories, Ints
from waypost_pal.pairs import pair_keys
from waypost_pal.reruns import Reruns
from waypost_pal.shortlist import Votes, Watched, best_open, count_votes, reserve, syllabus_votes, tallied
from waypost_pal.syllabus import Syllabus
from waypost_pal.transformer import Guess

SHORTLIST = 48
PRIOR_CHANNEL = 0  # of Features.of_videos: the logarithm of the votes of the counts and the syllabus
_REMEMBERED = 64  # views that count for more than having been watched
_PAIRED = 8  # views whose pairs with each candidate are looked up
_SINGLE = 2  # of those, the views that the ranker also sees one by one
_POOLING = 0.85 ** np.arange(_PAIRED, dtype=np.float32)
_BOTH_WAYS = np.array([1, -1], np.float32)
_COURSE_POOLING = np.array([np.ones(_REMEMBERED), 1 / np.arange(1, _REMEMBERED + 1)], np.float32)


@dataclass(frozen=True)
class Evidence:
    """Videos that were added after training are numbered last, and are not in the counts."""

    counts: Counts
    topics: Floats  # [videos + 1, few], of unit length, or zeros for a video without content
    syllabus: Syllabus
    new: Flags  # [videos + 1]
    reruns: Reruns

    def counted(self, videos: Ints) -> Ints:
        """Each video's row in the counts."""
        return self.counts.counted(self.reruns.originals[videos])

    @cached_property
    def by_popularity(self) -> Ints:
        return np.argsort(-self.counts.viewers[self.counted(np.arange(len(self.new) - 1))], kind="stable")


@dataclass(frozen=True)
class Features:
    videos: Ints  # [histories, shortlist]
    open: Flags  # [histories, shortlist]; false for filler, when too few videos are left to recommend
    of_videos: Floats  # [histories, shortlist, channels]
    of_history: Floats  # [histories, channels]


def batch_size(top: int) -> int:
    """How many histories to take at once, so that the arrays stay small enough for the processor's cache."""
    return max(1, 2**12 // max(top, SHORTLIST))


def features(
    histories: Histories, evidence: Evidence, guess: Guess | None, allowed: Flags, size: int = SHORTLIST
) -> Features:
    """Without PAL's guess it goes by the counts alone. No history may be empty."""
    counts, syllabus = evidence.counts, evidence.syllabus
    latest, times = histories.latest(_REMEMBERED)
    counted, in_course = evidence.counted(latest), partial(evidence.reruns.within, syllabus.courses[latest[:, 0]])
    eras = counts.era_edges.searchsorted(times[:, 0])
    watched, rows = Watched(histories), np.arange(len(histories))[:, None]

    votes = [*count_votes(counted, eras, counts), syllabus_votes(latest, syllabus, weight=0.1)]
    votes += [reserve(histories, evidence.by_popularity, allowed, size), *([Votes(guess.picks)] if guess else [])]
    named, scores = tallied([Votes(in_course(videos), weights) for videos, weights in votes])
    scores += counts.trends[eras[:, None], 0, evidence.counted(named)]
    chances = guess.chances(named) if guess else np.zeros_like(scores)
    columns, is_open = best_open(named, scores + 3 * chances, watched, allowed, size)

    videos, chance = named[rows, columns], chances[rows, columns, None]
    known = evidence.counted(videos)
    contexts = contexts_of(counted, eras, len(counts.trends))
    adjacent = np.concatenate([counts.predecessors[known], counts.followers[known, :2], syllabus.neighbours[videos]], 2)
    of_videos = [
        np.log(scores[rows, columns, None] + 1e-4),
        np.sqrt(chance),
        np.log1p(chance * 1e5) / 4,
        *_beside_views(latest, times, videos, evidence),
        counts.contexts.look_up(pair_keys(contexts[:, :, None], videos[:, None]))[..., 0].transpose(0, 2, 1),
        counts.popularity[known],
        np.log1p(counts.trends[eras[:, None], :, known] * 1e4) / 3,
        _beside_in_time(counts, counted[:, :1], eras, known),
        watched.recency(in_course(adjacent)),
        evidence.new[videos, None],
        syllabus.places[videos],
    ]
    of_history = [
        np.full((len(rows), 1), guess is not None),
        evidence.new[latest[:, :_SINGLE]],
        np.log(histories.lengths[:, None]) / 2,
        eras[:, None] / len(counts.trends),
        _log_positive(times[:, :4] - times[:, 1:5], 5),
        counts.popularity[counted[:, :_SINGLE], 0],
        syllabus.places[latest[:, 0]],
        watched.recency(in_course(counts.followers[counted[:, :4], 0])) > 0,
        (counted[:, :4] == counts.followers[counted[:, 1:5], 0]) & (counted[:, :4] != NO_VIDEO),
    ]
    return Features(
        videos, is_open, np.concatenate(of_videos, 2, dtype=np.float32), np.concatenate(of_history, 1, dtype=np.float32)
    )


def _beside_views(latest: Ints, times: Floats, videos: Ints, evidence: Evidence) -> list[Floats]:
    """How each candidate relates to the newest views, and to the place where the learner left its course."""
    counts, syllabus, vectors = evidence.counts, evidence.syllabus, evidence.topics
    rows, recent, present = np.arange(len(latest))[:, None], latest[:, :_PAIRED], latest != NO_VIDEO
    view_courses = np.where(present, syllabus.courses[latest], -1)
    same_course = syllabus.courses[videos][:, :, None] == view_courses[:, None]  # [histories, shortlist, views]
    left_at = same_course.argmax(2)
    in_course = same_course @ _COURSE_POOLING.T
    started = in_course[..., :1] > 0
    anchors = np.where(started[..., 0], latest[rows, left_at], NO_VIDEO)

    sources = np.concatenate([recent[:, :, None].repeat(videos.shape[1], 2), anchors[:, None]], 1)
    keys, originals = pair_keys(sources, videos[:, None]), evidence.reruns.originals
    counted_keys = pair_keys(originals[sources], originals[videos][:, None]) if evidence.reruns.copies else keys
    pooling = present[:, None, :_PAIRED] * _POOLING
    pooling /= pooling.sum(2, keepdims=True)
    channels = []
    for pairs in (counts.pairs.look_up(counted_keys), syllabus.nearness.look_up(keys)):
        # [histories, paired views and the anchor, shortlist, channels]
        pooled = pooling @ pairs[:, :-1].reshape(len(rows), _PAIRED, -1)
        channels += [pairs[:, 0], pairs[:, 1], pairs[:, -1], pooled.reshape(pairs[:, 0].shape)]
    topics = vectors[recent]
    topics = np.concatenate([topics[:, :_SINGLE], pooling @ topics], 1)
    lessons_on = (syllabus.numbers[videos] - syllabus.numbers[anchors])[..., None] * started
    return [
        *channels,
        vectors[videos] @ topics.transpose(0, 2, 1),
        same_course[..., :_SINGLE],
        np.log1p(in_course) / 2,
        _log_positive(lessons_on * _BOTH_WAYS, 2),
        _log_positive(times[:, :1] - times, 5)[rows, left_at, None] * started,
    ]


def _beside_in_time(counts: Counts, newest: Ints, eras: Ints, known: Ints) -> Floats:
    """Videos that came out together are watched together, and a video is new only for a while."""
    debuts = counts.debuts[known][..., None]
    apart = np.concatenate(
        [np.abs(debuts - counts.debuts[newest, None]), (eras[:, None, None] - debuts) * _BOTH_WAYS], 2
    )
    return _log_positive(apart, 3)


def _log_positive(values: Floats, scale: float) -> Floats:
    """Zero where a value is negative or unknown."""
    result: Floats = np.log1p(np.fmax(values, 0, dtype=np.float32)) / scale
    return result

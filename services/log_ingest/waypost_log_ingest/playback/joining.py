"""Joins signals into viewings, for streams, files and stored pieces alike.

The result depends only on the set of signals in each track, never on their order or repetition. A step is the
interval from one signal to the next of its track; arrays about steps are indexed by the step's first signal.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost_log_ingest.playback.signals import SENDER_ID, Pieces, Signal

SPAN = np.dtype(("<f4", 2))

# A position that outruns the clock by more than this is a seek. Jitter stays below it; a 5-second skip does not.
_JITTER_SECONDS = 3.0
_CLOCK_DRIFT = 1.02
# The fastest playback that is believed when the signal itself gives no rate.
_USUAL_TOP_RATE = 2.0
# Heartbeats that stand still for longer come from a paused player, not from one that is buffering.
_STALL_MILLIS = 60_000
# Where neither the positions nor the video's length say otherwise, a play may last this long.
_LONGEST_PLAY_SECONDS = 3600


@dataclass(frozen=True)
class JoinRules:
    gap_seconds: float
    open_play_seconds: float


@dataclass
class Joined:
    """An entry for each viewing. `track` and `course` are the numbers that the pieces had."""

    track: NDArray[np.int64]
    course: NDArray[np.int64]
    watched: NDArray[np.bool_]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    seconds: NDArray[np.float64]
    estimated_seconds: NDArray[np.float64]
    last_position: NDArray[np.float64]
    duration: NDArray[np.float64]
    received: NDArray[np.int64]
    spans: list[bytes]
    sender_ids: list[bytes] | list[None]
    signals: list[bytes]


@dataclass
class _Steps:
    joined: NDArray[np.bool_]  # The next signal belongs to the same viewing.
    playing: NDArray[np.bool_]
    covered: NDArray[np.bool_]
    measured_millis: NDArray[np.int64]
    estimated_millis: NDArray[np.int64]


def join(pieces: Pieces, rules: JoinRules) -> Joined:
    durations = np.zeros(pieces.track.max() + 1)
    np.maximum.at(durations, pieces.track, pieces.duration)
    piece = np.repeat(np.arange(len(pieces.size)), pieces.size)
    signals, piece, sender_ids = _distinct_in_order(pieces, piece)
    track = pieces.track.take(piece)
    steps = _steps(signals, track, durations, rules)

    first = np.flatnonzero(_previous(~steps.joined, True))
    bounds = np.append(first, len(signals))
    last = bounds[1:] - 1
    time = signals["time"]
    return Joined(
        track=track[first],
        course=np.maximum.reduceat(pieces.course.take(piece), first),
        watched=np.logical_or.reduceat(steps.playing, first),
        start=time[first],
        end=time[last] + steps.measured_millis[last] + steps.estimated_millis[last],
        seconds=np.add.reduceat(steps.measured_millis, first) / 1000,
        estimated_seconds=steps.estimated_millis[last] / 1000,
        last_position=signals["position"][last].astype(np.float64),
        duration=durations[track[first]],
        received=np.minimum.reduceat(pieces.received.take(piece), first),
        spans=_spans(signals["position"], steps, bounds),
        sender_ids=[None] * len(first) if sender_ids is None else _cut(sender_ids.astype(SENDER_ID), bounds),
        signals=_cut(signals, bounds),
    )


def _distinct_in_order(
    pieces: Pieces, piece: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.uint64] | None]:
    """Sorts by track and time, and drops repeats. The copy that stays has the highest course of all copies."""
    track, sender_ids = pieces.track.take(piece), pieces.sender_ids
    time, rest = pieces.signals.view("<i8").reshape(-1, 2).T
    # Complex numbers sort by one part and then the other, and a stable sort is quick on input that is nearly in order.
    moment = np.empty(len(piece), np.complex128)
    moment.real, moment.imag = track, time
    order = np.argsort(moment, kind="stable")
    moment = moment.take(order)
    if (ties := moment[1:] == moment[:-1]).any():
        places = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
        tied = order[places]
        keys = [track[tied], time[tied], rest[tied], *([] if sender_ids is None else [sender_ids[tied]])]
        within = np.lexsort([pieces.received[piece[tied]], -pieces.course[piece[tied]], *keys[::-1]])
        order[places] = tied[within]
        keys = [key[within] for key in keys]
        # A copy that lacks the position sorts after one that has it, and adds nothing.
        alike = _repeats([keys[0], keys[1], keys[2] >> 32])
        vague = alike[pieces.signals["position"][order[places[alike]]] < 0]
        if sender_ids is not None:
            vague = vague[keys[3][vague] == 0]
        order = np.delete(order, places[np.union1d(_repeats(keys), vague)])
    if sender_ids is not None:
        places = np.flatnonzero(sender_ids.take(order))
        named = order[places]
        keys = [track[named], pieces.signals["kind"][named], sender_ids[named]]
        within = np.lexsort(keys)  # Stable, so the earliest of each id comes first.
        order = np.delete(order, places[within[_repeats([key[within] for key in keys])]])
    return pieces.signals.take(order), piece.take(order), None if sender_ids is None else sender_ids.take(order)


def _repeats(sorted_keys: list[NDArray[Any]]) -> NDArray[np.int64]:
    return 1 + np.flatnonzero(np.logical_and.reduce([key[1:] == key[:-1] for key in sorted_keys]))


def _steps(signals: NDArray[Any], track: NDArray[np.int64], durations: NDArray[np.float64], rules: JoinRules) -> _Steps:
    time, position, kind = (np.ascontiguousarray(signals[name]) for name in ("time", "position", "kind"))
    rate = signals["rate_percent"] * np.float32(0.01)
    has_next = _next(track, -1) == track
    millis = _next(time, 0) - time
    elapsed = millis.astype(np.float32) * np.float32(0.001)
    advance = _next(position, -1) - position
    moves_on = has_next & (advance > 0) & (position >= 0)

    def within_reach(top_rate: NDArray[Any]) -> Any:
        return moves_on & (advance <= top_rate * elapsed * _CLOCK_DRIFT + _JITTER_SECONDS)

    # A heartbeat vouches for playback until the next signal, if that comes within the gap.
    beats = kind == Signal.HEARTBEAT
    joined = has_next & (millis <= rules.gap_seconds * 1000)
    beat_rate = np.where(rate > 0, np.maximum(rate, _next(rate, 0)), np.float32(_USUAL_TOP_RATE))
    timed = beats & joined
    if (still := timed & (advance == 0)).any():
        timed &= ~still | (time - _carried(time, ~_previous(still, False)) < _STALL_MILLIS)
    steps = _Steps(joined, beats, timed & within_reach(beat_rate), millis * timed, np.zeros_like(millis))
    if beats.all():
        return steps

    # A play lasts until a signal ends it. Across a longer silence, the position must show that it went on.
    rate = _carried(rate, (rate > 0) | _previous(~has_next, True))
    advanced = within_reach(np.maximum(rate, _USUAL_TOP_RATE)) & (kind != Signal.SEEK)
    rate = np.where(rate > 0, rate, 1)
    playing_seconds = advance / rate
    next_kind, duration = _next(kind, Signal.PLAY), durations.take(track)
    unplaced = has_next & (next_kind <= Signal.SPEED) & ((position < 0) | (_next(position, 0) < 0))
    longest = np.where(duration > 0, duration / rate, _LONGEST_PLAY_SECONDS)
    expected = np.where(advanced, playing_seconds, np.where(unplaced, longest, 0))
    unbroken = joined | ((advanced | unplaced) & (elapsed <= expected + rules.gap_seconds))
    says_state = beats | (kind == Signal.PLAY) | (kind <= Signal.STOP)
    state = _carried(kind, says_state | _previous(~unbroken | (beats & ~joined), True))
    playing = ~beats & ((state == Signal.PLAY) | (state == Signal.HEARTBEAT))
    steps.playing = beats | playing
    steps.joined = joined | (playing & unbroken)
    # Closed much later, as after a laptop's sleep: the position still tells how much was played.
    closed_late = playing & ~unbroken & advanced & (next_kind <= Signal.SEEK)
    steps.covered |= (playing & unbroken & advanced) | closed_late
    steps.measured_millis += millis * (playing & unbroken)
    steps.measured_millis[closed_late] = np.rint(playing_seconds[closed_late] * 1000)

    left_open = np.flatnonzero(playing & ~unbroken & ~closed_late & (state == Signal.PLAY))
    duration = duration[left_open]
    remaining = np.where(duration > 0, (duration - position[left_open].clip(0)).clip(0) / rate[left_open], np.inf)
    until_next = np.where(has_next[left_open], millis[left_open] / 1000, np.inf)
    steps.estimated_millis[left_open] = np.rint(
        np.minimum(remaining, until_next).clip(max=rules.open_play_seconds) * 1000
    )
    return steps


def _spans(position: NDArray[np.float32], steps: _Steps, bounds: NDArray[np.int64]) -> list[bytes]:
    runs_on = steps.covered & steps.joined & _next(steps.covered, False)
    first = np.flatnonzero(steps.covered & ~_previous(runs_on, False))
    last = np.flatnonzero(steps.covered & ~runs_on)
    spans = np.stack([position[first], position[last + 1]], axis=1).astype(SPAN.base)
    return _cut(spans, np.searchsorted(first, bounds))


def _cut(rows: NDArray[Any], bounds: NDArray[np.int64]) -> list[bytes]:
    packed = rows.tobytes()
    return [packed[start:end] for start, end in pairwise((bounds * (len(packed) // max(len(rows), 1))).tolist())]


def _carried(values: NDArray[Any], fresh: NDArray[np.bool_]) -> NDArray[Any]:
    """The value at the latest place that is fresh."""
    return values.take(np.maximum.accumulate(np.arange(len(values)) * fresh))


def _next(values: NDArray[Any], at_end: float) -> NDArray[Any]:
    shifted = np.empty_like(values)
    shifted[:-1], shifted[-1] = values[1:], at_end
    return shifted


def _previous(values: NDArray[Any], at_start: float) -> NDArray[Any]:
    shifted = np.empty_like(values)
    shifted[1:], shifted[0] = values[:-1], at_start
    return shifted

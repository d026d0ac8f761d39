"""How a video is played, as stretches of unbroken playback, and the heartbeats that a player sends during them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from waypost_school.curriculum import Floats

DAY_SECONDS = 86_400
_BEAT_SECONDS = 5
_MOST_STRETCHES = 4
_BATCH_BEATS = 500_000


def play(
    rng: np.random.Generator, clock: Floats, duration: Floats, speed: Floats, finishing: Floats
) -> tuple[dict[str, Floats], Floats, Floats]:
    """Plays one video for each viewer, who reaches its end with the chance `finishing`.

    Returns the stretches, each with its viewer's number, then when each viewer stopped and the share they played.
    """
    count = len(clock)
    goal = duration * np.where(rng.random(count) < finishing, 1, rng.uniform(0.08, 0.8, count))
    clock, rate, position, played = clock.copy(), speed.copy(), np.zeros(count), np.zeros(count)
    viewer = np.arange(count)
    stretches = []
    for left in reversed(range(_MOST_STRETCHES)):
        size, start = len(viewer), position[viewer]
        breaks = (rng.random(size) < 0.4) & (left > 0)
        length = (goal[viewer] - start) * np.where(breaks, rng.uniform(0.15, 0.85, size), 1)
        seconds = length / rate[viewer]
        stretches.append((viewer, clock[viewer], start, rate[viewer], seconds // _BEAT_SECONDS + 1))
        played[viewer] += length
        clock[viewer] += seconds + 1

        pause, back, ahead, respeed = rng.multinomial(1, [0.35, 0.3, 0.23, 0.12], size).T * breaks
        clock[viewer] += pause * rng.uniform(8, 150, size)
        jump = (ahead - back) * rng.uniform(10, 70, size)
        position[viewer] = (start + length + jump).clip(0, goal[viewer])
        rate[viewer] = np.where(respeed, np.where(rate[viewer] == 1, 1.5, 1), rate[viewer])
        viewer = viewer[breaks]
    columns = map(np.concatenate, zip(*stretches, strict=True))
    named = dict(zip(("viewer", "clock", "position", "rate", "beats"), columns, strict=True))
    return named, clock, (played / duration).clip(max=1)


def thinned(rng: np.random.Generator, stretches: pl.DataFrame, beats: int) -> pl.DataFrame:
    """Random stretches that send exactly so many heartbeats. Each learner's first is the last to go."""
    if beats > stretches["beats"].sum():
        raise ValueError(f"these learners send only {stretches['beats'].sum():,} heartbeats; ask for more learners")
    order = np.argsort(rng.random(len(stretches)) - stretches["learner"].is_first_distinct().to_numpy())
    sent = stretches["beats"].to_numpy()[order]
    kept = np.empty_like(sent)
    kept[order] = (beats - (sent.cumsum() - sent)).clip(0, sent)
    return stretches.with_columns(beats=kept).filter(pl.col("beats") > 0)


def heartbeats(rng: np.random.Generator, stretches: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Batches in time order, from stretches in time order. A few beats are lost, and as many are sent twice."""
    batch = (stretches["beats"].cast(pl.Int64).cum_sum() // _BATCH_BEATS).to_numpy()
    bounds = [*np.flatnonzero(np.diff(batch, prepend=-1)), len(stretches)]
    later = pl.DataFrame()
    for start, stop in pairwise(bounds):
        beats = pl.concat([later, _beats(rng, stretches[start:stop])], how="diagonal").sort(
            "clock", maintain_order=True
        )
        # Playback that goes on after the next batch begins has to wait for that batch.
        ready = beats["clock"].search_sorted(stretches["clock"][int(stop)]) if stop < len(stretches) else len(beats)
        later = beats[ready:]
        yield beats[:ready]


def _beats(rng: np.random.Generator, stretches: pl.DataFrame) -> pl.DataFrame:
    counts = stretches["beats"].to_numpy()
    stretch = np.repeat(np.arange(len(counts)), counts)
    step = np.arange(len(stretch)) - (counts.cumsum() - counts)[stretch]
    on_time = step * _BEAT_SECONDS
    jitter = rng.random(len(step)) * 0.3
    repeats = np.flatnonzero((rng.random(len(step)) < 0.003) & (step > 0))
    elapsed = on_time + jitter
    elapsed[repeats] = elapsed[repeats - 1]
    reached = pl.col("position") + pl.col("rate") * pl.Series(elapsed)
    return stretches[stretch].select(
        "learner",
        "lesson",
        "rate",
        clock=pl.col("clock") + pl.Series(elapsed),
        position=pl.min_horizontal(reached, "duration").round(1),
    )

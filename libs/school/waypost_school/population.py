"""Who the learners are, and which courses they join."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from waypost_school.curriculum import SCHOOL_DAYS, Curriculum, Floats, Ints

_MOST_COURSES = 4


@dataclass(frozen=True)
class Population:
    """Traits by learner, then enrolments in order of learner."""

    ability: Floats  # In logits.
    memory_days: Floats  # How long something seen once takes to fade to about a third.
    diligence: Floats  # The chance of studying on a given day.
    grit: Floats  # In logits, against dropping out.
    quizzing: Floats  # The chance of trying a lesson's questions.
    talkativeness: Floats  # The chance of commenting on a lesson.
    speed: Floats  # The usual playback rate.
    hour: Floats  # When they usually study.

    learner: Ints
    course: Ints
    joins: Ints  # The day.
    interest: Floats  # In logits; higher in the learner's favourite discipline.


def make_population(rng: np.random.Generator, curriculum: Curriculum, count: int) -> Population:
    ability = rng.normal(0, 0.9, count)
    grit = 0.3 * ability + rng.normal(0, 0.8, count)
    learner, course, favourite = _choose_courses(rng, curriculum.courses, count)
    joins = curriculum.courses["opens"].to_numpy()[course] + rng.exponential(6, len(course)).clip(0, 20).astype(int)
    return Population(
        ability=ability,
        memory_days=rng.lognormal(np.log(14) + 0.2 * ability, 0.4),
        diligence=rng.lognormal(np.log(0.22) + 0.25 * grit, 0.35).clip(0.05, 0.8),
        grit=grit,
        quizzing=rng.beta(3, 2, count),
        talkativeness=rng.beta(0.6, 9, count),
        speed=rng.choice([1, 1.25, 1.5, 2], count, p=[0.68, 0.15, 0.12, 0.05]),
        hour=rng.choice([8, 13, 19.5], count, p=[0.2, 0.25, 0.55]) + rng.normal(0, 1, count),
        learner=learner,
        course=course,
        joins=joins.clip(max=SCHOOL_DAYS - 1),
        interest=rng.normal(np.where(favourite, 0.3, -0.4), 0.4),
    )


def _choose_courses(rng: np.random.Generator, courses: pl.DataFrame, count: int) -> tuple[Ints, Ints, Ints]:
    """A first course by popularity; then its sequel, another of its discipline, or any."""
    popularity, sequel = courses["popularity"].to_numpy(), courses["sequel"].to_numpy()
    _, discipline = np.unique(courses["discipline"].to_numpy(), return_inverse=True)

    def draw(weights: Floats, size: int) -> Ints:
        return rng.choice(len(weights), size, p=weights / weights.sum())

    last = draw(popularity, count)
    favourite = discipline[last]
    learners = np.arange(count)
    pairs = [learners * len(courses) + last]
    for _ in range(_MOST_COURSES - 1):
        going_on = rng.random(len(learners)) < 0.62
        learners, last = learners[going_on], last[going_on]
        chosen = draw(popularity, len(learners))
        loyal = rng.random(len(learners)) < 0.6
        for field in np.unique(discipline):
            fans = loyal & (favourite[learners] == field)
            chosen[fans] = draw(popularity * (discipline == field), int(fans.sum()))
        last = np.where((sequel[last] >= 0) & (rng.random(len(learners)) < 0.55), sequel[last], chosen)
        pairs.append(learners * len(courses) + last)
    learner, course = np.divmod(np.unique(np.concatenate(pairs)), len(courses))
    return learner, course, discipline[course] == favourite[learner]

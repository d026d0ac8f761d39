"""Each model on answers generated from its own assumptions."""

from dataclasses import replace

import numpy as np
import pytest

from waypost_knowledge_tracer.answers import DAY, Answers, sigmoid
from waypost_knowledge_tracer.training.recipes import fitted


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def recovered(name, task, chances):
    """The model, and how well it tracks the planted chances of learners that it never saw."""
    tracer = next(fitted(name, task))
    return tracer, correlation(tracer.trace(task.answers[task.held], task.bank), chances[task.held])


def test_irt_recovers_easiness_and_discrimination(world):
    slopes = world.random.uniform(0.2, 2.2, 40)
    chances = sigmoid(slopes[world.questions] * world.traits()[world.learners] + world.easiness[world.questions])
    tracer, fit = recovered("irt", world.task(chances), chances)
    assert fit > 0.85
    assert correlation(tracer.easiness.of(np.arange(40), world.bank)[:, 0], world.easiness) > 0.95
    assert correlation(tracer.loadings.of(np.arange(40), world.bank)[:, 0], slopes) > 0.75


@pytest.mark.parametrize("name", ["mirt", "qmirt", "ncd", "pmf", "qpmf"])
def test_models_with_several_traits_tell_a_learners_concepts_apart(world, name):
    logits = 1.5 * world.traits(4)[world.learners, world.concept] + 0.5 * world.easiness[world.questions]
    chances = (0.5 + 0.2 * logits).clip(0.02, 0.98) if name.endswith("pmf") else sigmoid(logits)
    task = world.task(chances)
    assert recovered(name, task, chances)[1] > recovered("irt", task, chances)[1] + 0.08


def test_ncd_starts_from_what_pal_knows_of_a_learner(world):
    ability = world.traits()[world.learners]
    chances = sigmoid(1.5 * ability)
    task = world.task(chances, np.column_stack([ability, world.traits(3)[world.learners]]).astype(np.float32))
    first = task.held & (world.steps == 0)
    assert correlation(next(fitted("ncd_pal", task)).trace(task.answers[first], task.bank), chances[first]) > 0.85


def test_lfa_recovers_each_concepts_gain(world):
    gains = np.array([0, 0.1, 0.2, 0.3])
    chances = sigmoid(0.7 * world.traits()[world.learners] - 1 + gains[world.concept] * world.practice)
    tracer, _ = recovered("lfa", world.task(chances), chances)
    np.testing.assert_allclose(tracer.concepts[:4, 1], gains, atol=0.04)


def known_or_not(world):
    learned_at = np.where(world.random.random((240, 4)) < 0.3, 0, world.random.geometric(0.2, (240, 4)))
    return np.where(world.practice >= learned_at[world.learners, world.concept], 0.9, 0.2)


def test_bkt_recovers_its_four_rates(world):
    chances = known_or_not(world)
    tracer, _ = recovered("bkt", world.task(chances), chances)
    np.testing.assert_allclose(tracer.rates[:4].mean(0), [0.3, 0.2, 0.2, 0.1], atol=0.04)


@pytest.mark.parametrize("name", ["dkt", "pdkt", "blend", "mastery"])
def test_sequence_models_follow_a_hidden_state(world, name):
    chances = known_or_not(world)
    assert recovered(name, world.task(chances), chances)[1] > 0.58


def test_pdkt_holds_a_concept_below_its_prerequisite(world):
    task = world.task(np.where(world.concept == 1, 0.7, 0.5))
    asked = Answers(
        np.zeros(8, int), np.array([2, 3] * 3 + [1, 0]), np.array([0, 1, 1, 0, 0, 1, np.nan, np.nan]), np.zeros(8)
    )
    free, held = (np.subtract(*next(fitted(name, task)).trace(asked, task.bank)[-2:]) for name in ("dkt", "pdkt"))
    assert free > 0.1 > 0.05 > held


@pytest.mark.parametrize("name", ["ktts", "lstmm"])
def test_text_models_read_difficulty_from_the_wording(world, name):
    chances = sigmoid(0.7 * world.traits()[world.learners] + np.sign(world.easiness)[world.questions])
    assert recovered(name, world.task(chances), chances)[1] > 0.85


def test_ktlf_learns_with_practice_and_forgets_without(world):
    levels, chances = world.random.uniform(0.1, 0.5, (240, 4)), np.empty(len(world.questions))
    for day in range(4):
        rows = world.steps // 10 == day
        chances[rows] = (levels[world.learners[rows], world.concept[rows]] + 0.15).clip(0, 1)
        counts = np.zeros_like(levels)
        np.add.at(counts, (world.learners[rows], world.concept[rows]), 1)
        levels *= 0.6 * 3 * counts / (counts + 3) + 0.4 * np.exp(-1 / 5)
    task = world.task(chances)
    tracer, fit = recovered("ktlf", task, chances)
    assert fit > 0.4
    own, memory = task.answers[task.answers.learners == 0], {}
    tracer.trace(replace(own, correct=np.ones(len(own))), task.bank, memory)
    soon, late = (tracer.levels(task.bank, memory, own.times[-1] + days * DAY)[:4] for days in (1, 60))
    assert (late < soon).all()

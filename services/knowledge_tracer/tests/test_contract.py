"""What every model must do."""

from dataclasses import replace

import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import Question
from waypost_knowledge_tracer.answers import Answers
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.model import Model
from waypost_knowledge_tracer.training.recipes import RECIPES, fitted, model_named


@pytest.fixture(scope="module", params=RECIPES)
def served(request, small_task, tmp_path_factory):
    """A model as it comes back from its folder, and some learners' answers."""
    task = small_task
    if request.param == "ncd_pal":
        profiles = np.random.default_rng(0).normal(size=(len(task.answers), 3)).astype(np.float32)
        task = replace(task, answers=replace(task.answers, profiles=profiles))
    folder = tmp_path_factory.mktemp("model")
    *_, tracer = fitted(request.param, task)
    Model(tracer, vocabulary=task.bank.vocabulary).save(folder)
    return Model.load(folder).tracer, task.bank, task.answers[task.answers.learners < 3]


def test_changing_an_answer_changes_no_prediction_at_or_before_it(served):
    tracer, bank, answers = served
    before = tracer.trace(answers, bank)
    for row in (0, 11, 44):
        correct = answers.correct.copy()
        correct[row] = 1 - correct[row]
        after = tracer.trace(replace(answers, correct=correct), bank)
        later = (answers.learners == answers.learners[row]) & (np.arange(len(answers)) > row)
        np.testing.assert_array_equal(after[~later], before[~later])
        assert (after[later] != before[later]).any()


def test_one_answer_at_a_time_gives_what_a_batch_does(served):
    tracer, bank, answers = served
    own, memory, chances = answers[answers.learners == 0], {}, []
    for row in range(len(own)):
        asked = replace(own[[row, row]], correct=np.full(2, np.nan))
        first, second = tracer.trace(asked, bank, memory)
        assert first == pytest.approx(second, abs=1e-6)
        chances.append(first)
        tracer.trace(own[row : row + 1], bank, memory)
    np.testing.assert_allclose(chances, tracer.trace(answers, bank)[: len(own)], atol=1e-4)


def test_new_questions_partial_credit_and_missing_times_need_no_training(served):
    tracer, bank, _ = served
    bank = Bank(bank.vocabulary, {"new": Question(concepts=["addition", "logarithms"], text="Why?")})
    questions = bank.numbers(["q1", "new", "unheard of", "new", "q1"])
    times = np.array([np.nan, 1.7e9, np.nan, 1.9e9, 1.9e9])
    chances = tracer.trace(Answers(np.zeros(5, int), questions, np.array([0.5, 0.25, 1, 0, np.nan]), times), bank)
    assert ((chances > 0) & (chances < 1)).all()


def test_models_go_by_the_papers_names():
    assert [model_named(name) for name in ("NCD + PAL", "KTLF", "ncd-pal")] == ["ncd_pal", "ktlf", "ncd_pal"]

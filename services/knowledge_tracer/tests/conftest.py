import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import Question
from waypost_knowledge_tracer.answers import DAY, Answers, sigmoid
from waypost_knowledge_tracer.bank import Bank, Vocabulary
from waypost_knowledge_tracer.training.task import Task


class World:
    """Learners who answer random questions on four concepts, ten a day. A test plants the chances."""

    concepts = ("addition", "fractions", "ratios", "powers")

    def __init__(self, learners=240, steps=40, size=40):
        self.random = np.random.default_rng(0)
        self.learners, self.steps = np.arange(learners).repeat(steps), np.tile(np.arange(steps), learners)
        self.questions = self.random.integers(size, size=learners * steps)
        self.concept = self.questions % 4
        self.easiness = self.random.normal(0, 1, size)
        tags = {f"q{number}": [self.concepts[number % 4]] for number in range(size)}
        wording = ["hard" if easiness < 0 else "easy" for easiness in self.easiness]
        catalog = {
            id_: Question(text=f"An {word} one on {own[0]}")
            for (id_, own), word in zip(tags.items(), wording, strict=True)
        }
        self.bank = Bank(Vocabulary(tags), catalog)
        met = np.eye(4, dtype=int)[self.concept].reshape(learners, steps, 4)
        self.practice = ((met.cumsum(1) - met) * met).sum(2).ravel()

    def traits(self, *shape):
        return self.random.normal(0, 1, (self.learners[-1] + 1, *shape))

    def task(self, chances, profiles=None):
        correct = (self.random.random(len(chances)) < chances).astype(float)
        times = 1.7e9 + self.steps // 10 * DAY + self.steps * 60
        answers = Answers(self.learners, self.questions, correct, times, profiles)
        return Task(answers, self.bank, frozenset({("fractions", "addition")}), 0)

    def ordinary(self):
        return sigmoid(self.traits()[self.learners] + self.easiness[self.questions] + 0.1 * self.practice)


@pytest.fixture
def world():
    return World()


@pytest.fixture(scope="session")
def small_task():
    world = World(learners=60, steps=30)
    return world.task(world.ordinary())

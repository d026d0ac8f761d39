"""What each enrolled learner knows: it grows with watching and practice, and fades with time."""

import numpy as np

from waypost_school.curriculum import Curriculum, Floats, Ints
from waypost_school.population import Population

_GUESS = 0.15


class Knowledge:
    """Methods take parallel arrays of distinct enrolments and of lessons of their courses."""

    def __init__(self, curriculum: Curriculum, people: Population) -> None:
        self._ability = people.ability[people.learner] + 0.3 * people.interest
        self._memory_days = people.memory_days[people.learner]
        self._slot = curriculum.lessons["position"].to_numpy() - 1
        self._hardness = curriculum.lessons["hardness"].to_numpy()
        self._offset = curriculum.questions["offset"].to_numpy()
        course, basis = curriculum.lessons["course"].to_numpy(), curriculum.lessons["basis"].to_numpy()
        self._basis = np.where((basis >= 0) & (course[basis] == course), basis, np.arange(len(basis)))
        shape = len(people.learner), self._slot.max() + 1
        self._strength = np.zeros(shape, np.float32)  # 0 to 1, on the day of the last practice.
        self._day = np.zeros(shape, np.int16)
        self._practices = np.zeros(shape, np.int16)

    def recall(self, enrolment: Ints, lesson: Ints, day: int) -> Floats:
        """From 0 to 1. Each practice makes a memory last longer."""
        at = enrolment, self._slot[lesson]
        lasts = self._memory_days[enrolment] * (0.5 + 0.5 * self._practices[at])
        return np.asarray(self._strength[at] * np.exp((self._day[at] - day) / lasts))

    def practise(self, enrolment: Ints, lesson: Ints, day: int, gain: Floats) -> None:
        """Closes the share `gain` of the gap to full recall."""
        at = enrolment, self._slot[lesson]
        recall = self.recall(enrolment, lesson, day)
        self._strength[at] = recall + gain * (1 - recall)
        self._day[at] = day
        self._practices[at] += 1

    def chance(self, enrolment: Ints, lesson: Ints, question: Ints, day: int) -> Floats:
        """Of a right answer, from ability, difficulty, and recall of the lesson and of what it builds on."""
        known = 3.5 * self.recall(enrolment, lesson, day) + self.recall(enrolment, self._basis[lesson], day)
        logit = self._ability[enrolment] - self._hardness[lesson] - self._offset[question] + known - 1.4
        return _GUESS + (1 - _GUESS) * logistic(logit)


def logistic(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit)))

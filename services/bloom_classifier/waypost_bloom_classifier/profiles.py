"""The levels of the catalogue's objectives and questions, and each course's profile."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import grpc
import numpy as np
from cachetools import LRUCache

from waypost.bloom_classifier.v1 import bloom_classifier_pb2 as pb
from waypost.catalog_mirror import CatalogMirror
from waypost_bloom_classifier.classifying import Classifier
from waypost_bloom_classifier.levels import LEVELS, read_levels

_TEXTS_AT_ONCE = 2000
_PROMISED, _TESTED = 0.1, 1 / 3


def numbered(levels: Sequence[int]) -> list["pb.Level.ValueType"]:
    """As the contract numbers them."""
    return [pb.Level.ValueType(level + 1) for level in levels]


class Profiles:
    """Remembers each text's levels, so that only new texts are classified."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.catalog = CatalogMirror(channel, with_text=True, only_questions=True)
        self._tasks: tuple[str, dict[str, list[pb.Task]]] = "", {}
        self._levels: LRUCache[tuple[str, bool], dict[str, list[pb.Level.ValueType]]] = LRUCache(4)
        self._lock = threading.Lock()

    def course_ids(self) -> list[str]:
        return sorted(self._by_course())

    def tasks(
        self, course_ids: Sequence[str], model: Classifier, go_on: Callable[[], bool] = lambda: True
    ) -> list[list[pb.Task]]:
        """Each course's objectives and questions, with their levels."""
        by_course = self._by_course()
        lists = [by_course.get(course_id, []) for course_id in course_ids]
        with self._lock:
            levels = self._levels.setdefault((model.version, model.words_only), {})
        new = list({task.text for each in lists for task in each if not task.stated} - levels.keys())
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            if not go_on():
                return []
            texts = new[start : start + _TEXTS_AT_ONCE]
            for text, reading in zip(texts, model.read(texts), strict=True):
                levels[text] = numbered(whole.levels) if (whole := reading.whole) else []
        return [
            [
                task if task.stated else pb.Task(question_id=task.question_id, text=task.text, levels=levels[task.text])
                for task in each
            ]
            for each in lists
        ]

    def profile(self, course_id: str, tasks: Sequence[pb.Task]) -> pb.Profile:
        promised, asked = (
            _spread([task for task in tasks if bool(task.question_id) == kind]) for kind in (False, True)
        )
        course = self.catalog.courses.get(course_id)
        profile = pb.Profile(
            course_id=course_id, title=course.title if course else "", objectives=promised, questions=asked
        )
        if shares := promised.shares or asked.shares:
            profile.level = pb.Level.ValueType(int(np.argmax(shares)) + 1)
        if promised.count and asked.count:
            profile.gap = float(np.subtract(promised.shares, asked.shares) @ np.arange(len(LEVELS)))
            for level, (due, met) in enumerate(zip(promised.shares, asked.shares, strict=True), 1):
                if due >= _PROMISED and met < _TESTED * due:
                    profile.untested_levels.append(pb.Level.ValueType(level))
        return profile

    def _by_course(self) -> dict[str, list[pb.Task]]:
        cursor, held = self.catalog.refresh(), self._tasks
        if cursor != held[0]:
            tasks = defaultdict(list)
            for (course_id, text), objective in self.catalog.objectives.items():
                stated = []
                with suppress(ValueError):  # A label of some other scheme leaves it to the model.
                    stated = numbered(read_levels(" ".join(objective.levels)))
                tasks[course_id].append(pb.Task(text=text, levels=stated, stated=bool(stated)))
            for question_id, question in self.catalog.questions.items():
                for course_id in question.course_ids if question.text else ():
                    tasks[course_id].append(pb.Task(question_id=question_id, text=question.text))
            tasks.pop("", None)
            held = self._tasks = cursor, dict(tasks)
        return held[1]


def _spread(tasks: Sequence[pb.Task]) -> pb.Spread:
    shares, tasks = np.zeros(len(LEVELS)), [task for task in tasks if task.levels]
    for task in tasks:
        shares[np.array(task.levels) - 1] += 1 / len(task.levels) / len(tasks)
    return pb.Spread(count=len(tasks), shares=shares.tolist() if tasks else [])

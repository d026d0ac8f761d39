"""The questions and their concepts: a model's, joined with the catalogue's as it stands now."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from waypost.catalog.v1.catalog_pb2 import Question
from waypost_knowledge_tracer.answers import Floats, Ints, run_starts, spread

Concept = str | int
"""A name, or the number of a topic that stands in for the concepts of questions that have none."""

NO_CONCEPT = -1
_NO_TOPIC = -1
_LINKS = 3  # of the enricher's, most confident first
SLOTS = 8


def concepts_of(question: Question) -> list[Concept]:
    return list(dict.fromkeys(question.concepts or (link.concept for link in question.annotations.links[:_LINKS])))


def mean_by_owner(values: Floats, owners: Ints) -> Floats:
    """Averages over the pairs that `Bank.tags` gave, for each question."""
    means: Floats = (np.add.reduceat(values, run_starts(owners)).T / np.bincount(owners).astype(values.dtype)).T
    return means


@dataclass(frozen=True)
class Vocabulary:
    """The questions that a model saw answered, each with its concepts, in the order of the model's tables."""

    tags: dict[str, list[Concept]] = field(default_factory=dict)


class Bank:
    """Numbers questions and concepts, the model's first. A model's tables end with one row for all the others."""

    def __init__(self, vocabulary: Vocabulary, catalog: Mapping[str, Question]) -> None:
        self.vocabulary, self.catalog = vocabulary, catalog
        self.ids = list(dict.fromkeys([*vocabulary.tags, *catalog]))
        self._numbers = {question_id: number for number, question_id in enumerate(self.ids)}
        concepts = dict.fromkeys(concept for tags in vocabulary.tags.values() for concept in tags)
        self.known_questions, self.known_concepts = len(vocabulary.tags), len(concepts)

        tags = [
            (concepts_of(catalog[id_]) if id_ in catalog else []) or vocabulary.tags.get(id_, [_NO_TOPIC])
            for id_ in self.ids
        ]
        tags.append([_NO_TOPIC])  # for questions that only answers name
        flat = [concept for own in tags for concept in own]
        self.concepts: list[Concept] = list(dict.fromkeys([*concepts, *flat]))
        self.concept_numbers = {concept: number for number, concept in enumerate(self.concepts)}
        self._tags = np.array([self.concept_numbers[concept] for concept in flat])
        self._counts = np.array([len(own) for own in tags])
        self._starts = self._counts.cumsum() - self._counts

    def numbers(self, question_ids: Iterable[str]) -> Ints:
        """As the models are to know them."""
        return self.originals(self.exact_numbers(question_ids))

    def exact_numbers(self, question_ids: Iterable[str]) -> Ints:
        """An unknown id gets a number past the end, which still tells it from other unknown ids."""
        known, end = self._numbers, len(self.ids)
        return np.array([known[id_] if id_ in known else end + zlib.crc32(id_.encode()) for id_ in question_ids], int)

    def question(self, number: int) -> Question:
        """The catalogue's entry, or an empty one."""
        return self.catalog.get(self.ids[number], Question()) if number < len(self.ids) else Question()

    def tags(self, questions: Ints) -> tuple[Ints, Ints]:
        """A pair for each concept of each question: the index into `questions`, and the concept."""
        owners, places = spread(self._starts.take(questions, mode="clip"), self._counts.take(questions, mode="clip"))
        return owners, self._tags[places]

    def concept_means(self, table: Floats, questions: Ints) -> Floats:
        """For each question, the mean of its concepts' rows in a model's table."""
        owners, concepts = self.tags(questions)
        return mean_by_owner(table.take(concepts, axis=0, mode="clip"), owners)

    def originals(self, questions: Ints) -> Ints:
        """A copy made for a course's rerun counts as its original until a model has seen it answered."""
        return np.where(questions < len(self.ids), self._originals.take(questions, mode="clip"), questions)

    @cached_property
    def _originals(self) -> Ints:
        originals = np.arange(len(self.ids) + 1)
        for number in range(self.known_questions, len(self.ids)):
            if (original_id := self.question(number).original_id) in self.vocabulary.tags:
                originals[number] = self._numbers[original_id]
        return originals

    def slots(self, questions: Ints) -> Ints:
        """[questions, at most 8]: each one's first concepts, padded with NO_CONCEPT."""
        return self._slots.take(questions, axis=0, mode="clip")

    @cached_property
    def _slots(self) -> Ints:
        slot = np.arange(min(SLOTS, self._counts.max()))
        concepts = self._tags.take(self._starts[:, None] + slot, mode="clip")
        return np.where(slot < self._counts[:, None], concepts, NO_CONCEPT)

    @cached_property
    def named(self) -> Ints:
        """The concepts that have a name and a question, by name."""
        names = {self.concepts[number] for number in np.unique(self._tags)}
        return np.array([self.concept_numbers[name] for name in sorted(n for n in names if isinstance(n, str))], int)

    @cached_property
    def courses(self) -> dict[str, Ints]:
        """Each course's questions."""
        courses: dict[str, list[int]] = {}
        for question_id, question in self.catalog.items():
            for course_id in question.course_ids:
                courses.setdefault(course_id, []).append(self._numbers[question_id])
        return {course_id: np.array(numbers) for course_id, numbers in courses.items()}

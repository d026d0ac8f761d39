"""Ties a question or a post to the nearest concepts of the videos around it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import grpc
import numpy as np

from waypost_concept_extractor.syllabus import Part, Syllabus
from waypost_encoders.vectors import QUESTION_CHARACTERS, QUESTION_TOKENS, embed

_LEAST_COSINE = 0.25  # Unrelated texts come about this near.


class Scope(Enum):
    UNSPECIFIED = auto()
    UNIT = auto()
    CHAPTER = auto()
    COURSE = auto()


class Target(NamedTuple):
    text: str
    video_id: str
    places: Sequence[Part]


class Linked(NamedTuple):
    scope: Scope = Scope.UNSPECIFIED
    nearest: Sequence[tuple[str, float]] = ()


class _Surroundings(NamedTuple):
    scope: Scope
    parts: frozenset[Part]
    video_id: str = ""


def link(
    channel: grpc.Channel, syllabus: Syllabus, targets: Sequence[Target], top: int, version: str
) -> tuple[list[Linked], str]:
    """Each target's links, and the version of the encoder if it was needed."""
    candidates = cache(lambda near: syllabus.concepts_in(near.parts, near.video_id))
    groups: dict[_Surroundings, list[int]] = defaultdict(list)
    for number, target in enumerate(targets):
        if target.text.strip() and (near := next(filter(candidates, _surroundings(syllabus, target)), None)):
            groups[near].append(number)
    linked = [Linked()] * len(targets)
    if not groups:
        return linked, ""
    names = {name: row for row, name in enumerate({name for near in groups for name in candidates(near)})}
    concepts, version = embed(channel, list(names), store=True, model_version=version)
    texts = [targets[number].text[:QUESTION_CHARACTERS] for numbers in groups.values() for number in numbers]
    vectors = iter(embed(channel, texts, max_tokens=QUESTION_TOKENS, model_version=version).values)
    for near, numbers in groups.items():
        own = candidates(near)
        matrix = concepts[[names[name] for name in own]]
        for number in numbers:
            cosines = matrix @ next(vectors)
            order = np.argsort(-cosines, kind="stable")[: min(top, int((cosines >= _LEAST_COSINE).sum()))]
            linked[number] = Linked(near.scope, [(own[row], float(cosines[row].clip(0, 1))) for row in order])
    return linked, version


def _surroundings(syllabus: Syllabus, target: Target) -> Iterator[_Surroundings]:
    """Narrowest first."""
    own = [place for place in target.places if place.course_id]
    of_video = syllabus.places_of(target.video_id)
    # A video may sit in other courses too, whose neighbours this text's readers never see.
    of_video = [place for place in of_video if any(place.course_id == each.course_id for each in own)] or of_video
    places = own + of_video
    units = {Part(place.course_id, unit=place.unit) for place in places if place.unit}
    units |= {place for place in of_video if place.chapter and not place.unit}
    yield _Surroundings(Scope.UNIT, frozenset(units), target.video_id)
    yield _Surroundings(Scope.CHAPTER, frozenset(Part(each.course_id, each.chapter) for each in places if each.chapter))
    yield _Surroundings(Scope.COURSE, frozenset(Part(place.course_id) for place in places))

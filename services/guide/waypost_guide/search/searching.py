"""A query's concept, its videos and their moments."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import grpc
import numpy as np

from waypost.catalog.v1.catalog_pb2 import Placement, Video
from waypost.guide.v1 import guide_pb2 as pb
from waypost.pal.v1 import pal_pb2
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_encoders.vectors import embed
from waypost_guide.search.index import Index, Indexer, concepts_of, key_of
from waypost_guide.search.moments import moments_in, web_address
from waypost_guide.search.sight import Sight
from waypost_guide.search.vectors import Floats, best
from waypost_guide.search.words import stem, words_of
from waypost_runtime.errors import not_found

MOST_HITS = 50
_CANDIDATES = 200
_OF_VECTORS, _OF_CONCEPT = 1.0, 0.15  # beside the best match by words, which counts 1
_LEAST_COSINE, _CONCEPT_COSINE = 0.4, 0.8
_LEAST_SHARE_TO_REORDER = 0.5
_DEPTH, _BRANCHES, _RELATED, _VIDEOS_READ = 3, 5, 8, 50
_DOWN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.DEADLINE_EXCEEDED)


class _Found(NamedTuple):
    video: Video
    place: Placement
    score: float


class Searcher:
    def __init__(self, channel: grpc.Channel, indexer: Indexer) -> None:
        self._channel, self._indexer = channel, indexer

    def search(self, request: pb.SearchRequest, top: int) -> pb.SearchResponse:
        index, typed = self.index(), words_of(request.query)
        if request.course_id and request.course_id not in self._indexer.catalog.courses:
            raise not_found(f"there is no course {request.course_id!r} in the catalogue")
        response = pb.SearchResponse()
        words = list(map(index.words.mended, typed))
        if words != typed:
            mended = dict(zip(typed, words, strict=True))
            response.corrected_query = re.sub(
                r"\w+", lambda word: mended.get(word[0], word[0]), request.query.casefold()
            )
        vector, response.model_version = self._encoded(response.corrected_query or request.query)
        if not response.model_version or response.model_version != index.encoder_version:
            vector, response.fallback = None, pb.FALLBACK_WORDS_ONLY
        terms = list(map(stem, words))
        sight = Sight(self._channel, self._indexer.catalog, index, request)
        concept = _concept(index, terms, vector, sight)
        matches = (
            _Found(*seen, score)
            for row, score in _ranked(index, request.course_id, terms, vector, concept)
            if (seen := sight.video(row, request.course_id))
        )
        found = list(islice(matches, MOST_HITS if request.personalise else top))
        if request.personalise and found:
            found = self._for_learner(request, found, response)
        if concept is not None and found:
            response.concept.CopyFrom(_tree(index, index.concepts[concept], _DEPTH, set(), sight))
            response.related_concepts.extend(_related(index, concept, found, sight))
        rarities, courses = {term: index.words.rarity(term) for term in terms}, self._indexer.catalog.courses
        for video, place, score in found[:top]:
            response.hits.add(
                video_id=video.video_id,
                title=video.title,
                course_id=place.course_id,
                course_title=courses[place.course_id].title if place.course_id in courses else "",
                url=web_address(place.url),
                score=score,
                moments=moments_in(video, rarities, place.url),
            )
        return response

    def index(self) -> Index:
        return self._indexer.current(self._encoded("")[1])  # A blank text costs nothing, and brings the version.

    def _encoded(self, text: str) -> tuple[Floats | None, str]:
        try:
            [vector], version = embed(self._channel, [text])
        except grpc.RpcError as error:
            if error.code() not in _DOWN:
                raise
            return None, ""
        return vector, version

    def _for_learner(self, request: pb.SearchRequest, found: list[_Found], response: pb.SearchResponse) -> list[_Found]:
        """PAL orders the good matches; those that are watched, and the weak ones, follow."""
        good = [each.video.video_id for each in found if each.score >= _LEAST_SHARE_TO_REORDER * found[0].score]
        wanted = pal_pb2.Filter(allow=pal_pb2.VideoIds(video_ids=good), group_ids=request.group_ids)
        asked = pal_pb2.RecommendRequest(
            learner_id=request.learner_id, top=MOST_HITS, filter=wanted, model_version=request.model_version
        )
        try:
            answer = PalServiceStub(self._channel).Recommend(asked)
        except grpc.RpcError as error:
            if error.code() not in _DOWN:
                raise
            answer = pal_pb2.RecommendResponse(fallback=pal_pb2.FALLBACK_UNTRAINED)
        if answer.fallback not in (pal_pb2.FALLBACK_UNSPECIFIED, pal_pb2.FALLBACK_TRITON_UNAVAILABLE):
            response.fallback = pb.FALLBACK_NOT_PERSONALISED
            return found
        response.model_version, chances = (
            answer.model_version,
            {each.video_id: each.score for each in answer.recommendations},
        )
        return sorted(found, key=lambda each: -(chances.get(each.video.video_id, 0) ** 0.25) * each.score)


def _concept(index: Index, terms: list[str], vector: Floats | None, sight: Sight) -> int | None:
    numbers = [exact] if (exact := index.concept_numbers.get(" ".join(terms))) is not None else []
    if vector is not None and index.concepts:
        near = best(index.concept_vectors.rough_cosines(vector), 20)
        cosines = index.concept_vectors.cosines(vector, near)
        numbers += [int(near[at]) for at in np.argsort(-cosines) if cosines[at] >= _CONCEPT_COSINE]
    return next((number for number in numbers if sight.shows(index.concepts[number], sight.course_id)), None)


def _ranked(
    index: Index, course_id: str, terms: list[str], vector: Floats | None, concept: int | None
) -> Iterator[tuple[int, float]]:
    lexical = index.words.scores(terms)
    lexical /= lexical.max(initial=0) or 1
    if concept is not None:
        lexical[index.teachers[concept]] += _OF_CONCEPT
    rough = lexical if vector is None else lexical + _OF_VECTORS * index.vectors.rough_cosines(vector)
    rows = index.courses.get(course_id, np.empty(0, np.intp)) if course_id else None
    rows = best(rough, _CANDIDATES) if rows is None else rows[best(rough[rows], _CANDIDATES)]
    cosines = np.zeros(len(rows), np.float32) if vector is None else index.vectors.cosines(vector, rows)
    scores = (lexical[rows] + _OF_VECTORS * cosines.clip(0)) * ((lexical[rows] > 0) | (cosines >= _LEAST_COSINE))
    return ((int(rows[at]), float(scores[at])) for at in np.argsort(-scores, kind="stable") if scores[at] > 0)


def _tree(index: Index, name: str, depth: int, shown: set[str], sight: Sight) -> pb.ConceptNode:
    """No concept appears twice, so a circle of prerequisites ends."""
    shown.add(key_of(name))
    unseen = (each for each in index.requires.get(key_of(name), []) if key_of(each) not in shown)
    needed = list(islice(filter(sight.shows, unseen), _BRANCHES if depth else 0))
    shown.update(map(key_of, needed))
    return pb.ConceptNode(name=name, prerequisites=[_tree(index, each, depth - 1, shown, sight) for each in needed])


def _related(index: Index, concept: int, found: list[_Found], sight: Sight) -> list[str]:
    key = key_of(index.concepts[concept])
    beside = Counter(name for each in found[:_VIDEOS_READ] for name in concepts_of(each.video)[: 2 * _RELATED])
    names = [
        *islice(filter(sight.shows, index.required_by.get(key, [])), _BRANCHES),
        *(name for name, _ in beside.most_common(3 * _RELATED)),
    ]
    distinct = {key_of(name): name for name in reversed(names)}
    known = {key, *map(key_of, index.requires.get(key, []))}
    return list(dict.fromkeys(distinct[own] for name in names if (own := key_of(name)) not in known))[:_RELATED]

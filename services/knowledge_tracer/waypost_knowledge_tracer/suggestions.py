"""What a learner should answer next."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from waypost.access import can_open
from waypost.catalog.v1.catalog_pb2 import Placement
from waypost.catalog_mirror import CatalogMirror
from waypost.knowledge_tracer.v1 import knowledge_tracer_pb2 as pb
from waypost_knowledge_tracer.answers import Floats, Ints, run_starts
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.learners import Learner
from waypost_knowledge_tracer.mastery import Standing

_NO_RULES = Placement()
_EVIDENCE_TO_MASTER = 3
_WEIGHED_A_CONCEPT, _MOST_WEIGHED = 30, 1000
_REASONS = {
    pb.PURPOSE_REVIEW: '"{0}" was mastered and has faded',
    pb.PURPOSE_PREREQUISITE: '"{0}" is needed for "{1}"',
    pb.PURPOSE_PRACTISE: '"{0}" is begun and not yet mastered',
    pb.PURPOSE_LEARN: '"{0}" is new, and nothing else is needed first',
    pb.PURPOSE_MAINTAIN: '"{0}" is mastered; this keeps it so',
}


@dataclass(frozen=True)
class Aims:
    top: int
    threshold: float
    probability: float


def open_questions(
    request: pb.SuggestQuestionsRequest, bank: Bank, catalog: CatalogMirror, watched: set[str], time: float
) -> Ints:
    numbers = bank.courses.get(request.course_id, np.empty(0, int)) if request.course_id else np.arange(len(bank.ids))
    if request.question_ids:
        numbers = np.intersect1d(numbers, bank.exact_numbers(request.question_ids))
    numbers = np.setdiff1d(numbers, bank.exact_numbers([*request.exclude_question_ids, *catalog.deleted_question_ids]))
    groups = set(request.group_ids)

    def is_open(number: int) -> bool:
        question = bank.question(number)
        rules = {place.course_id: place for place in question.placements}
        return any(
            can_open(rules.get(course_id, _NO_RULES), time, groups, watched, catalog.courses.get(course_id))
            for course_id in ([request.course_id] if request.course_id else question.course_ids or rules or [""])
        )

    return numbers[[is_open(number) for number in numbers.tolist()]] if len(numbers) else numbers


def suggest(
    questions: Ints,
    bank: Bank,
    prerequisites: frozenset[tuple[str, str]],
    learner: Learner,
    standing: Standing,
    mastery: Floats,
    aims: Aims,
    chances_of: Callable[[Ints], Floats],
) -> Iterator[pb.Suggestion]:
    if not len(questions):
        return
    owners, concepts = bank.tags(questions)
    begun, proven = standing.evidence[0] > 0, standing.evidence[0] >= _EVIDENCE_TO_MASTER
    mastered = proven & (mastery >= aims.threshold)
    purposes = np.where(mastered, pb.PURPOSE_MAINTAIN, np.where(begun, pb.PURPOSE_PRACTISE, pb.PURPOSE_LEARN))
    later, needed = _ordered_pairs(bank, prerequisites)
    lacking = ~mastered[needed] & np.isin(needed, concepts)
    later, needed = later[lacking], needed[lacking]
    waited_for = begun[later] & ~mastered[later]
    needed_for = dict(zip(needed[waited_for].tolist(), later[waited_for].tolist(), strict=True))
    purposes[list(needed_for)] = pb.PURPOSE_PREREQUISITE
    purposes[proven & ~mastered & (standing.last_levels[0] >= aims.threshold)] = pb.PURPOSE_REVIEW

    # Each question stands for its most urgent concept, and among equals for the weakest.
    chosen = concepts[np.lexsort((mastery[concepts], purposes[concepts], owners))[run_starts(owners)]]
    ready = np.bincount(owners, np.isin(concepts, later)) == 0
    questions, chosen = (questions[ready], chosen[ready]) if ready.any() else (questions, chosen)
    solved = np.array([learner.scores.get(question, 0) >= 1 for question in questions.tolist()])
    rows = np.lexsort((solved, purposes[chosen]))
    rows = rows[_turns(chosen[rows].tolist()) < max(_WEIGHED_A_CONCEPT, aims.top)][:_MOST_WEIGHED]
    questions, chosen, chances = questions[rows], chosen[rows], chances_of(questions[rows])
    rows = np.lexsort((np.abs(chances - aims.probability), solved[rows]))
    for row in rows[np.lexsort((_turns(chosen[rows].tolist()), purposes[chosen[rows]]))][: aims.top].tolist():
        concept, purpose = int(chosen[row]), purposes[chosen[row]]
        name, later_name = bank.concepts[concept], bank.concepts[needed_for.get(concept, concept)]
        named = isinstance(name, str)
        yield pb.Suggestion(
            question_id=bank.ids[questions[row]],
            probability=chances[row],
            concept=str(name) if named else "",
            mastery=mastery[concept],
            purpose=purpose,
            reason=_REASONS[purpose].format(name, later_name) if named else "At about the right level",
        )


def _turns(concepts: Iterable[int]) -> Ints:
    """How often each one came before, so that concepts can take turns."""
    seen: defaultdict[int, int] = defaultdict(int)
    turns = []
    for concept in concepts:
        turns.append(seen[concept])
        seen[concept] += 1
    return np.array(turns)


@lru_cache(4)
def _ordered_pairs(bank: Bank, prerequisites: frozenset[tuple[str, str]]) -> tuple[Ints, Ints]:
    """Concepts, and one that each requires. Those that require one another in a circle set no order."""
    numbers = bank.concept_numbers
    pairs = sorted((numbers[a], numbers[b]) for a, b in prerequisites if a in numbers and b in numbers)
    later, needed = np.array(pairs, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(later)), (later, needed)), shape=(len(numbers), len(numbers)))
    circles = connected_components(graph, connection="strong")[1]
    ordered = circles[later] != circles[needed]
    return later[ordered], needed[ordered]

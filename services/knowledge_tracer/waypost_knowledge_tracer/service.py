import time
from collections.abc import Iterator
from datetime import UTC, datetime

import grpc
import numpy as np
import polars as pl
from google.protobuf.message import Message

from waypost.knowledge_tracer.v1 import knowledge_tracer_pb2 as pb
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import (
    KnowledgeTracerServiceServicer,
    add_KnowledgeTracerServiceServicer_to_server,
)
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost.times import timestamp
from waypost_knowledge_tracer import classes, suggestions, tracing
from waypost_knowledge_tracer.answers import Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.difficulty.estimates import Difficulties
from waypost_knowledge_tracer.learners import Learner
from waypost_knowledge_tracer.reading import COLUMNS, stored_answers
from waypost_knowledge_tracer.settings import TracerSettings
from waypost_knowledge_tracer.versions import Version, Versions
from waypost_registry.registry import Registry
from waypost_runtime.errors import check_limit, invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node

MAX_IDS, MAX_ANSWERS, MAX_TIMES, MAX_WORDINGS = 100_000, 1_000_000, 1000, 1000
MAX_FIGURES, MAX_CLASS_FIGURES = 500_000, 2_000_000
DEFAULT_TOP, MAX_TOP = 5, 100
DEFAULT_THRESHOLD, DEFAULT_TARGET = 0.8, 0.7


class KnowledgeTracerServicer(KnowledgeTracerServiceServicer):
    def __init__(self, channel: grpc.Channel, versions: Versions, difficulties: Difficulties) -> None:
        self._channel, self._versions, self._difficulties = channel, versions, difficulties

    def Predict(self, request: pb.PredictRequest, context: grpc.ServicerContext) -> pb.PredictResponse:
        check_limit(len(request.question_ids), MAX_IDS, "questions")
        version = self._versions.current(request.model_version)
        questions = version.bank.numbers(request.question_ids)
        with version.learners.current(_learner_id(request)) as learner:
            chances = learner.chances(questions, _time(request, "time"))
            response = pb.PredictResponse(model_version=version.name, fallback=_fallback(version, learner))
        chances = self._difficulties.adjusted(chances, questions, version.bank)
        is_new = (questions >= version.bank.known_questions).tolist()
        for question_id, chance, new in zip(request.question_ids, chances.tolist(), is_new, strict=True):
            response.predictions.add(question_id=question_id, probability=chance, new_question=new)
        return response

    def Trace(self, request: pb.TraceRequest, context: grpc.ServicerContext) -> pb.TraceResponse:
        check_limit(count := len(request.learner_ids), MAX_ANSWERS, "answers")
        columns = [
            request.learner_ids[:],
            request.question_ids[:],
            request.correct[:],
            request.time_millis[:] or [0] * count,
        ]
        if any(len(column) != count for column in columns):  # type: ignore[arg-type]
            raise invalid_argument("the lists differ in length")
        given = pl.DataFrame(columns, COLUMNS, orient="col").with_columns(pl.col("millis").replace(0, None))
        if not given["correct"].is_between(0, 1).all() or "" in given["learner_id"]:
            raise invalid_argument("each answer needs a learner_id, and a score from 0 to 1")
        version = self._versions.current(request.model_version)
        response = pb.TraceResponse(model_version=version.name, fallback=_fallback(version))
        if count:
            chances, questions = tracing.trace(self._channel, version, given, request.frozen)
            response.probabilities.extend(self._difficulties.adjusted(chances, questions, version.bank).tolist())
        return response

    def GetMastery(self, request: pb.GetMasteryRequest, context: grpc.ServicerContext) -> pb.GetMasteryResponse:
        check_limit(len(request.times), MAX_TIMES, "times")
        version = self._versions.current(request.model_version)
        bank, times = version.bank, [each.ToMilliseconds() / 1000 for each in request.times] or [time.time()]
        concepts = self._concepts(bank, request.course_id)
        if request.concepts:
            named = np.array([bank.concept_numbers.get(name, -1) for name in request.concepts])
            for row in np.flatnonzero(~np.isin(named, bank.named)).tolist():
                raise not_found(f"no question has the concept {request.concepts[row]!r}")
            concepts = concepts[np.isin(concepts, named)]
        check_limit(len(times) * len(concepts), MAX_FIGURES, "figures")
        with version.learners.current(_learner_id(request)) as learner:
            response = pb.GetMasteryResponse(model_version=version.name, fallback=_fallback(version, learner))
            snapshots = sorted(((moment, response.snapshots.add()) for moment in times), key=lambda each: each[0])
            for (moment, snapshot), standing in zip(snapshots, learner.standings(sorted(times)), strict=True):
                snapshot.time.FromMilliseconds(round(moment * 1000))
                shown = concepts[standing.evidence[0, concepts] > 0] if request.practised_only else concepts
                figures = version.model.mastery.at(standing, moment), standing.evidence, standing.last_times * 1000
                levels = learner.levels(moment) if request.with_model_levels else None
                add = snapshot.concepts.add
                for concept, mastery, count, last in zip(
                    shown.tolist(), *(each[0, shown].tolist() for each in figures), strict=True
                ):
                    added = add(
                        concept=bank.concepts[concept],
                        mastery=mastery,
                        evidence=int(count),
                        last_answer_millis=round(last),
                    )
                    if levels is not None:
                        added.model_level = levels[concept]
        return response

    def GetClassMastery(
        self, request: pb.GetClassMasteryRequest, context: grpc.ServicerContext
    ) -> pb.GetClassMasteryResponse:
        check_limit(len(request.learner_ids), MAX_IDS, "learners")
        if not (request.course_id or request.learner_ids) or not all(request.learner_ids):
            raise invalid_argument("give a course_id, or learner_ids that are not empty")
        version, moment = self._versions.current(request.model_version), _time(request, "time")
        threshold = _share(request, "threshold", DEFAULT_THRESHOLD)
        named = request.learner_ids[:] or classes.members(self._channel, request.course_id, True, True)
        ids = tracing.stored_ids(self._channel, named) if request.learner_ids else named
        concepts = self._concepts(version.bank, request.course_id, known=not request.learner_ids and bool(named))
        check_limit(len(ids) * len(concepts), MAX_CLASS_FIGURES, "figures")
        rows = stored_answers(
            self._channel, ExportRequest(until_time=timestamp(datetime.fromtimestamp(moment, UTC))), list(set(ids))
        )
        parts = list(classes.masteries(version, rows, concepts, moment))
        places = {learner_id: row for row, learner_id in enumerate(each for part in parts for each in part.learner_ids)}
        order = [places.get(learner_id, -1) for learner_id in ids]
        mastery = np.concatenate([part.mastery for part in parts])[order]
        evidence = np.concatenate([part.evidence for part in parts])[order].astype(int)
        response = pb.GetClassMasteryResponse(model_version=version.name, fallback=_fallback(version))
        for concept, own, practised in zip(concepts, mastery.T, evidence.T > 0, strict=True):
            response.concepts.add(
                concept=str(version.bank.concepts[concept]),
                practised=int(practised.sum()),
                mastered=int((own[practised] >= threshold).sum()),
                mean_mastery=own[practised].mean() if practised.any() else None,
            )
        for learner_id, levels, counts in zip(named, mastery.tolist(), evidence.tolist(), strict=True):
            response.learners.add(learner_id=learner_id, mastery=levels, evidence=counts)
        return response

    def ExportMastery(
        self, request: pb.ExportMasteryRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ExportMasteryResponse]:
        version, moment = self._versions.current(request.model_version), _time(request, "until_time")
        ids = list(dict.fromkeys(tracing.stored_ids(self._channel, request.learner_ids[:]))) or None
        if request.course_id:
            members = classes.members(self._channel, request.course_id, False, request.exclude_staff)
            ids = sorted(set(members).intersection(ids or members))
        concepts = self._concepts(version.bank, request.course_id, known=bool(ids))
        names = [str(version.bank.concepts[concept]) for concept in concepts]
        wanted = ExportRequest(
            until_time=timestamp(datetime.fromtimestamp(moment, UTC)),
            exclude_staff=request.exclude_staff,
            pseudonymise=request.pseudonymise,
        )
        for part in classes.masteries(version, stored_answers(self._channel, wanted, ids), concepts, moment):
            table = classes.table_of(part, names, version.name, request.since_time.ToMilliseconds() / 1000, moment)
            for rows in table.iter_slices(100_000) if table.height else [table]:
                yield pb.ExportMasteryResponse(arrow=rows.write_ipc_stream(None).getvalue())

    def SuggestQuestions(
        self, request: pb.SuggestQuestionsRequest, context: grpc.ServicerContext
    ) -> pb.SuggestQuestionsResponse:
        check_limit(max(len(request.question_ids), len(request.exclude_question_ids)), MAX_IDS, "questions")
        if not 0 <= request.top <= MAX_TOP:
            raise invalid_argument(f"top must be from 1 to {MAX_TOP}")
        threshold, target = (
            _share(request, "threshold", DEFAULT_THRESHOLD),
            _share(request, "target_probability", DEFAULT_TARGET),
        )
        version, moment = self._versions.current(request.model_version), _time(request, "time")
        bank, catalog = version.bank, self._versions.catalog
        self._concepts(bank, request.course_id)
        with version.learners.current(_learner_id(request)) as learner:
            [standing] = learner.standings([moment])
            found = suggestions.suggest(
                suggestions.open_questions(request, bank, catalog, learner.watched, moment),
                bank,
                catalog.prerequisites,
                learner,
                standing,
                version.model.mastery.at(standing, moment)[0],
                suggestions.Aims(request.top or DEFAULT_TOP, threshold, target),
                lambda some: self._difficulties.adjusted(learner.chances(bank.originals(some), moment), some, bank),
            )
            return pb.SuggestQuestionsResponse(
                suggestions=list(found), model_version=version.name, fallback=_fallback(version, learner)
            )

    def EstimateDifficulty(
        self, request: pb.EstimateDifficultyRequest, context: grpc.ServicerContext
    ) -> pb.EstimateDifficultyResponse:
        check_limit(len(request.questions), MAX_WORDINGS, "questions")
        self._versions.catalog.refresh()
        return self._difficulties.estimate(request, self._versions.catalog.questions)

    def _concepts(self, bank: Bank, course_id: str, known: bool = False) -> Ints:
        """By name. A course without questions in the catalogue has them all, if it is `known` from events."""
        if course_id in bank.courses:
            return bank.named[np.isin(bank.named, bank.tags(bank.courses[course_id])[1])]
        if course_id and not known and course_id not in self._versions.catalog.courses:
            raise not_found(f"there is no course {course_id!r} in the catalogue")
        return bank.named[:0] if course_id and not known else bank.named


def _learner_id(request: pb.PredictRequest | pb.GetMasteryRequest | pb.SuggestQuestionsRequest) -> str:
    if not request.learner_id:
        raise invalid_argument("learner_id is missing")
    return request.learner_id


def _time(request: Message, name: str) -> float:
    """Now, unless the field is set."""
    try:
        return getattr(request, name).ToMilliseconds() / 1000 if request.HasField(name) else time.time()
    except ValueError:
        raise invalid_argument(f"{name} is not a valid time") from None


def _share(request: Message, name: str, default: float) -> float:
    share: float = getattr(request, name) if request.HasField(name) else default
    if not 0 <= share <= 1:
        raise invalid_argument(f"{name} must be from 0 to 1")
    return share


def _fallback(version: Version, learner: Learner | None = None) -> "pb.Fallback.ValueType":
    if not version.name:
        return pb.FALLBACK_UNTRAINED
    return pb.FALLBACK_NO_HISTORY if learner is not None and not len(learner) else pb.FALLBACK_UNSPECIFIED


def build(node: Node) -> Service:
    registry = Registry(node.home)
    versions = Versions(node.channel, registry, TracerSettings())
    servicer = KnowledgeTracerServicer(node.channel, versions, Difficulties(node.channel, registry))
    return Service(servicer, add_KnowledgeTracerServiceServicer_to_server, warm_up=versions.models.get)

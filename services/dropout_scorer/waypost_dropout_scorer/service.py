from collections.abc import Iterable
from math import isnan

import grpc

from waypost.dropout_scorer.v1 import dropout_scorer_pb2 as pb
from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import (
    DropoutScorerServiceServicer,
    add_DropoutScorerServiceServicer_to_server,
)
from waypost_dropout_scorer.model import FAMILY, FORMAT_VERSION, Model
from waypost_dropout_scorer.rankings import Rankings, Row
from waypost_dropout_scorer.scorers import ModelScorer, RuleScorer, Scorer
from waypost_dropout_scorer.settings import DropoutSettings
from waypost_registry.loaded import LoadedModels
from waypost_registry.registry import Registry
from waypost_runtime.errors import invalid_argument, not_found
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_runtime.paging import next_token, page_of


class DropoutScorerServicer(DropoutScorerServiceServicer):
    def __init__(self, rankings: Rankings, models: LoadedModels[ModelScorer]) -> None:
        self._rankings = rankings
        self._models = models

    def GetRisks(self, request: pb.GetRisksRequest, context: grpc.ServicerContext) -> pb.GetRisksResponse:
        if not request.learner_id:
            raise invalid_argument("learner_id is missing")
        scorer = self._models.get(request.model_version) or RuleScorer()
        response = pb.GetRisksResponse(basis=_basis(scorer))
        for ranking in self._rankings.of_learner(scorer, request.learner_id, request.course_id, _cut_off(request)):
            _add(response, ranking.rows(slice(None)))
        if not response.risks:
            where = f" in {request.course_id!r}" if request.course_id else ""
            raise not_found(
                f"{request.learner_id!r} has no enrolment to score{where}: they are unknown there or staff, have passed"
                " or unenrolled, or had not joined by the cut-off"
            )
        return response

    def ListRisks(self, request: pb.ListRisksRequest, context: grpc.ServicerContext) -> pb.ListRisksResponse:
        page = page_of(request.page_size, request.page_token)
        if request.active_within_days < 0:
            raise invalid_argument("active_within_days is negative")
        scorer = self._models.get(request.model_version) or RuleScorer()
        response = pb.ListRisksResponse(basis=_basis(scorer))
        if ranking := self._rankings.of_course(scorer, request.course_id, _cut_off(request), page.start > 0):
            if request.active_within_days:
                ranking = ranking.active_within(request.active_within_days)
            _add(response, ranking.rows(page))
            response.total_size = len(ranking.order)
            response.next_page_token = next_token(page, response.total_size)
        return response


def _cut_off(request: pb.GetRisksRequest | pb.ListRisksRequest) -> int | None:
    try:
        return request.as_of_time.ToMilliseconds() if request.HasField("as_of_time") else None
    except ValueError:
        raise invalid_argument("as_of_time is not a valid time") from None


def _basis(scorer: Scorer) -> pb.Basis:
    fallback = pb.FALLBACK_UNSPECIFIED if scorer.version else pb.FALLBACK_UNTRAINED
    return pb.Basis(prediction=scorer.prediction, model_version=scorer.version, fallback=fallback)


def _add(response: pb.GetRisksResponse | pb.ListRisksResponse, rows: Iterable[Row]) -> None:
    add = response.risks.add
    for learner_id, course_id, as_of, days_inactive, (probability, at_risk, reasons, caveat) in rows:
        risk = add(
            learner_id=learner_id,
            course_id=course_id,
            probability=probability,
            at_risk=at_risk,
            days_inactive=None if isnan(days_inactive) else int(days_inactive),
            caveat=caveat,
        )
        risk.as_of_time.FromMilliseconds(as_of)
        add_reason = risk.reasons.add
        for text, topic, effect in reasons:
            add_reason(text=text, topic=topic, effect=effect)


def build(node: Node) -> Service:
    models = LoadedModels(
        Registry(node.home),
        FAMILY,
        FORMAT_VERSION,
        lambda folder, manifest: ModelScorer(node.channel, manifest.version, Model.load(folder)),
    )
    servicer = DropoutScorerServicer(Rankings(node.channel, DropoutSettings()), models)
    return Service(servicer, add_DropoutScorerServiceServicer_to_server, warm_up=models.get)

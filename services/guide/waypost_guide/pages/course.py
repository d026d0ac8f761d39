"""The tables of a teacher's page. Each is shown in part and downloaded whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
import polars as pl

from waypost.bloom_classifier.v1.bloom_classifier_pb2 import GetProfileRequest, Level
from waypost.bloom_classifier.v1.bloom_classifier_pb2_grpc import BloomClassifierServiceStub
from waypost.catalog.v1.catalog_pb2 import Question
from waypost.catalog_mirror import CatalogMirror
from waypost.dropout_scorer.v1.dropout_scorer_pb2 import ListRisksRequest
from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import DropoutScorerServiceStub
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import GetClassMasteryRequest
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_ANSWERS, TABLE_VIEWINGS, ExportRequest
from waypost.resource_evaluator.v1.resource_evaluator_pb2 import ListQualitiesRequest, Measure
from waypost.resource_evaluator.v1.resource_evaluator_pb2_grpc import ResourceEvaluatorServiceStub
from waypost_guide.notes import exported
from waypost_runtime.paging import MAX_PAGE_SIZE

_FEWEST_LEARNERS, _TENTHS = 5, 10


@dataclass(frozen=True)
class CourseTables:
    channel: grpc.Channel
    catalog: CatalogMirror
    course_id: str

    def makers(self) -> dict[str, Callable[[], pl.DataFrame]]:
        tables = (self.risk, self.mastery, self.questions, self.videos, self.quality, self.bloom)
        return {table.__name__: table for table in tables}

    def risk(self) -> pl.DataFrame:
        request, rows = ListRisksRequest(course_id=self.course_id, page_size=MAX_PAGE_SIZE), []
        while True:
            page = DropoutScorerServiceStub(self.channel).ListRisks(request)
            for each in page.risks:
                chance = round(each.probability, 4) if each.HasField("probability") else None
                days, reasons = (
                    each.days_inactive if each.HasField("days_inactive") else None,
                    [r.text for r in each.reasons],
                )
                basis = each.as_of_time.ToJsonString(), page.basis.prediction, page.basis.model_version
                rows.append((each.learner_id, chance, each.at_risk, days, "; ".join(reasons), each.caveat, *basis))
            if not page.next_page_token:
                break
            request.page_token, request.model_version = page.next_page_token, page.basis.model_version
        schema: dict[str, Any] = {"learner_id": str, "probability": float, "at_risk": bool, "days_inactive": int}
        texts = dict.fromkeys(["reasons", "caveat", "as_of", "prediction", "model_version"], str)
        return pl.DataFrame(rows, schema | texts, orient="row")

    def mastery(self) -> pl.DataFrame:
        """A row for each concept that a learner has practised."""
        found = KnowledgeTracerServiceStub(self.channel).GetClassMastery(
            GetClassMasteryRequest(course_id=self.course_id)
        )
        shape = len(found.learners), len(found.concepts)
        levels, evidence = (
            np.reshape([getattr(each, name)[:] for each in found.learners], shape) for name in ("mastery", "evidence")
        )
        learners, concepts = evidence.nonzero()
        return pl.DataFrame(
            {
                "learner_id": pl.Series([each.learner_id for each in found.learners], dtype=pl.String).gather(learners),
                "concept": pl.Series([each.concept for each in found.concepts], dtype=pl.String).gather(concepts),
                "mastery": levels[learners, concepts].round(3),
                "evidence": evidence[learners, concepts],
            }
        )

    def questions(self) -> pl.DataFrame:
        """By each learner's first try, the hardest first."""
        request = ExportRequest(table=TABLE_ANSWERS, course_id=self.course_id, exclude_staff=True)
        answers = pl.concat(rows["learner_id", "question_id", "correct"] for rows in exported(self.channel, request))
        firsts = answers.unique(["learner_id", "question_id"], keep="first").group_by("question_id")
        rows = firsts.agg(learners=pl.len(), right_first_time=pl.mean("correct").round(3))
        rows = rows.filter(pl.col("learners") >= _FEWEST_LEARNERS).sort("right_first_time", "question_id")
        self.catalog.refresh()
        texts = [self.catalog.questions.get(each, Question()).text for each in rows["question_id"]]
        return rows.with_columns(text=pl.Series(texts, dtype=pl.String))

    def videos(self) -> pl.DataFrame:
        """The share of each video's viewers who got to each tenth of it. Those that lose the most come first."""
        request = ExportRequest(table=TABLE_VIEWINGS, course_id=self.course_id, exclude_staff=True)
        viewings = pl.concat(rows["learner_id", "video_id", "reached"] for rows in exported(self.channel, request))
        furthest = viewings.drop_nulls().group_by("learner_id", "video_id").max()
        # Players seldom report a video's last seconds.
        tenths = {
            f"reached_{10 * n}": (pl.col("reached") >= min(n / _TENTHS, 0.95)).mean().round(3)
            for n in range(1, _TENTHS + 1)
        }
        rows = (
            furthest.group_by("video_id").agg(viewers=pl.len(), **tenths).filter(pl.col("viewers") >= _FEWEST_LEARNERS)
        )
        self.catalog.refresh()
        titles = [self.catalog.videos[each].title if each in self.catalog.videos else "" for each in rows["video_id"]]
        return rows.insert_column(1, pl.Series("title", titles, pl.String)).sort("reached_100", "video_id")

    def quality(self) -> pl.DataFrame:
        request = ListQualitiesRequest(course_id=self.course_id, page_size=MAX_PAGE_SIZE)
        page = ResourceEvaluatorServiceStub(self.channel).ListQualities(request)
        trusted = {each.measure for each in page.reliabilities if each.beats_chance}
        rows = [
            (
                *(
                    Measure.Name(each.measure).removeprefix("MEASURE_").lower(),
                    each.resource_id,
                    each.title,
                    each.audience,
                ),
                round(each.rate, 3) if each.HasField("rate") else None,
                each.observed_quartile or None,
                (each.measure in trusted and each.predicted_quartile) or None,
            )
            for each in page.qualities
        ]
        schema: dict[str, Any] = {"measure": str, "resource_id": str, "title": str, "audience": int, "rate": float}
        return pl.DataFrame(rows, schema | {"observed_quartile": int, "predicted_quartile": int}, orient="row")

    def bloom(self) -> pl.DataFrame:
        profile = (
            BloomClassifierServiceStub(self.channel).GetProfile(GetProfileRequest(course_id=self.course_id)).profile
        )
        levels = Level.values()[1:] if profile.level else []
        shares = {
            name: pl.Series(spread.shares[:] or [None] * len(levels), dtype=pl.Float64).round(3)
            for name, spread in {"objectives": profile.objectives, "questions": profile.questions}.items()
        }
        names = [Level.Name(level).removeprefix("LEVEL_").lower() for level in levels]
        return pl.DataFrame(
            {"level": names, **shares, "untested": [level in profile.untested_levels for level in levels]}
        )

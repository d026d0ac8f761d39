"""The rows that the commands print."""

from collections.abc import Sequence
from pathlib import Path

import grpc
import polars as pl
from google.protobuf.timestamp_pb2 import Timestamp

from waypost.catalog_mirror import CatalogMirror
from waypost.knowledge_tracer.v1 import knowledge_tracer_pb2 as pb
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost_encoders.batches import in_batches
from waypost_runtime.console import tell, tell_rejects
from waypost_tables.options import ReadOptions
from waypost_tables.reading import open_table

_ANSWERS_A_CALL, _QUESTIONS_A_CALL = 200_000, 256
_TIME = pl.Datetime("ms", "UTC")


def read_rows(path: Path, options: ReadOptions) -> tuple[pl.DataFrame, bool]:
    """The good rows, and whether all were. The others are reported."""
    batches = list(open_table(path, options).batches())
    rejects = [(reject.line, reject.cause) for batch in batches for reject in batch.rejects]
    tell_rejects(path, rejects, len(rejects))
    return pl.concat([batch.frame for batch in batches] or [pl.DataFrame()]), not rejects


def traced(channel: grpc.Channel, answers: pl.DataFrame, frozen: bool, model: str) -> pl.DataFrame:
    if answers.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(["learner_id", "question_id", "probability"], pl.String))
    millis = pl.col("time").dt.epoch("ms").fill_null(0) if "time" in answers.columns else pl.lit(0)
    call = pl.col("learner_id").hash() % (answers.height // _ANSWERS_A_CALL + 1)
    parts = []
    for rows in answers.with_row_index().with_columns(millis=millis, call=call).partition_by("call"):
        learners, questions, correct, times = (
            rows[name].to_list() for name in ("learner_id", "question_id", "correct", "millis")
        )
        request = pb.TraceRequest(
            learner_ids=learners,
            question_ids=questions,
            correct=correct,
            time_millis=times,
            frozen=frozen,
            model_version=model,
        )
        response = KnowledgeTracerServiceStub(channel).Trace(request, timeout=None)
        model = response.model_version
        parts.append(rows.with_columns(probability=pl.Series(response.probabilities[:]).round(6)))
    rows = pl.concat(parts).sort("index").select("learner_id", "question_id", "probability", "correct")
    return _versioned(rows, model, response.fallback)


def mastery(channel: grpc.Channel, request: pb.GetMasteryRequest) -> pl.DataFrame:
    response = KnowledgeTracerServiceStub(channel).GetMastery(request)
    rows = [
        (each.concept, round(each.mastery, 4), each.evidence, each.last_answer_millis or None, at.time.ToMilliseconds())
        for at in response.snapshots
        for each in at.concepts
    ]
    if not rows:
        tell("There is no concept to show. Mastery needs answers to questions that have `concepts`.")
    schema = {"concept": pl.String, "mastery": pl.Float64, "evidence": pl.Int64, "last_answer": _TIME, "as_of": _TIME}
    return _versioned(pl.DataFrame(rows, schema, orient="row"), response.model_version, response.fallback)  # type: ignore[arg-type]


def class_mastery(channel: grpc.Channel, course_id: str, time: Timestamp | None, model: str) -> pl.DataFrame:
    request = pb.GetClassMasteryRequest(course_id=course_id, time=time, model_version=model)
    response = KnowledgeTracerServiceStub(channel).GetClassMastery(request)
    rows = [
        (each.concept, round(each.mean_mastery, 4) if each.practised else None, each.practised, each.mastered)
        for each in response.concepts
    ]
    schema = {"concept": str, "mastery": float, "practised": int, "mastered": int}
    return _versioned(pl.DataFrame(rows, schema, orient="row"), response.model_version, response.fallback)


def suggested(channel: grpc.Channel, request: pb.SuggestQuestionsRequest) -> pl.DataFrame:
    response = KnowledgeTracerServiceStub(channel).SuggestQuestions(request)
    rows = [
        (rank, each.question_id, round(each.probability, 4), each.concept or None, round(each.mastery, 4), each.reason)
        for rank, each in enumerate(response.suggestions, 1)
    ]
    schema = {"rank": int, "question_id": str, "probability": float, "concept": str, "mastery": float, "reason": str}
    return _versioned(pl.DataFrame(rows, schema, orient="row"), response.model_version, response.fallback)


def catalog_wordings(channel: grpc.Channel) -> list[pb.Wording]:
    catalog = CatalogMirror(channel, with_text=True, only_questions=True)
    catalog.refresh()
    return [pb.Wording(question_id=question_id) for question_id, each in catalog.questions.items() if each.text]


def difficulties(channel: grpc.Channel, wordings: Sequence[pb.Wording], model: str) -> pl.DataFrame:
    rows = []
    for part in list(in_batches(wordings, pb.Wording.ByteSize, 2**22, _QUESTIONS_A_CALL)) or [[]]:
        request = pb.EstimateDifficultyRequest(questions=part, model_version=model)
        response = KnowledgeTracerServiceStub(channel).EstimateDifficulty(request, timeout=None)
        model = response.model_version
        for each in response.estimates:
            nearest = max(each.sentences, key=lambda sentence: sentence.weight, default=pb.Dependence())
            rows.append((each.question_id, round(each.difficulty, 4), nearest.sentence or None, response.method))
    schema = {"question_id": str, "difficulty": float, "depends_on": str, "method": str}
    return _versioned(pl.DataFrame(rows, schema, orient="row"), model, pb.FALLBACK_UNSPECIFIED)


def _versioned(rows: pl.DataFrame, version: str, fallback: "pb.Fallback.ValueType") -> pl.DataFrame:
    if fallback == pb.FALLBACK_UNTRAINED:
        tell("No model is published, so the mastery rule answered; `waypost train tracer` makes one.")
    elif fallback == pb.FALLBACK_NO_HISTORY:
        tell("This learner has no stored answers, so the figures are a newcomer's.")
    return rows.with_columns(model_version=pl.lit(version or None, pl.String))

"""Reads answers from log_ingest in bulk, and PAL's vectors of the learners who gave them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import grpc
import numpy as np
import polars as pl

from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_ANSWERS, ExportRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.pal.v1 import pal_pb2
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_knowledge_tracer.answers import Answers, Ints, run_starts
from waypost_knowledge_tracer.bank import Bank

COLUMNS = {"learner_id": pl.String, "question_id": pl.String, "correct": pl.Float64, "millis": pl.Int64}
_LEARNERS_A_CALL, _VECTORS_A_CALL = 20_000, 20_000


def export(channel: grpc.Channel, request: ExportRequest) -> Iterator[pl.DataFrame]:
    return (pl.read_ipc_stream(part.arrow) for part in LogIngestServiceStub(channel).Export(request))


def stored_answers(
    channel: grpc.Channel, request: ExportRequest, learner_ids: Sequence[str] | None = None
) -> pl.DataFrame:
    """COLUMNS, learner by learner and oldest first: of the named learners, or of everyone."""
    request.table, parts = TABLE_ANSWERS, [pl.DataFrame(schema=COLUMNS)]
    for start in range(0, 1 if learner_ids is None else len(learner_ids), _LEARNERS_A_CALL):
        request.learner_ids[:] = (learner_ids or [])[start : start + _LEARNERS_A_CALL]
        for part in export(channel, request):
            rows = part.with_columns(millis=pl.col("time").dt.epoch("ms"))
            parts.append(rows.select(*COLUMNS).cast(COLUMNS))  # type: ignore[arg-type]
    return pl.concat(parts)


def answers_of(rows: pl.DataFrame, bank: Bank) -> tuple[Answers, list[str]]:
    """From COLUMNS in which each learner's rows stand together. Also the id of each learner number."""
    questions = rows["question_id"].unique()
    places = rows["question_id"].cast(pl.Enum(questions)).to_physical().to_numpy()
    numbers: Ints = bank.numbers(questions)[places]
    learners = rows["learner_id"].rle_id().to_numpy().astype(np.int64)
    answers = Answers(learners, numbers, rows["correct"].to_numpy(), (rows["millis"] / 1000).to_numpy())
    return answers, rows["learner_id"].gather(run_starts(learners)).to_list()


def with_profiles(channel: grpc.Channel, pal_version: str, answers: Answers, learner_ids: Sequence[str]) -> Answers:
    """Adds PAL's vector of each row's learner from the views before it. Without a version, adds nothing."""
    if not pal_version:
        return answers
    blocks = []
    for start in range(0, len(answers), _VECTORS_A_CALL):
        part = answers[start : start + _VECTORS_A_CALL]
        starts, millis = run_starts(part.learners), np.nan_to_num(part.times * 1000).round().astype(np.int64)
        learners = [
            pal_pb2.LearnerMoments(learner_id=learner_ids[number], before_millis=times.tolist())
            for number, times in zip(part.learners[starts], np.split(millis, starts[1:]), strict=True)
        ]
        request = pal_pb2.EncodeLearnersRequest(learners=learners, encoder={"model_version": pal_version})  # type: ignore[arg-type]
        vectors = PalServiceStub(channel).EncodeLearners(request).vectors
        blocks.append(np.frombuffer(vectors.values, "<f4").reshape(-1, vectors.width))
    return replace(answers, profiles=np.concatenate(blocks))

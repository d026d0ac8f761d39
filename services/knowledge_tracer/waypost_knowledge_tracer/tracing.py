"""The chances of answers that are not stored, each from the stored history and the answers before it."""

import grpc
import numpy as np
import polars as pl

from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest, GetRevisionRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_knowledge_tracer.answers import Floats, Ints
from waypost_knowledge_tracer.reading import answers_of, stored_answers, with_profiles
from waypost_knowledge_tracer.versions import Version


def stored_ids(channel: grpc.Channel, learner_ids: list[str]) -> list[str]:
    """The id under which each learner is stored, whichever alias names them."""
    log = LogIngestServiceStub(channel)
    return [log.GetRevision(GetRevisionRequest(learner_id=each)).learner_id for each in learner_ids]


def trace(channel: grpc.Channel, version: Version, given: pl.DataFrame, frozen: bool) -> tuple[Floats, Ints]:
    """`given` has reading.COLUMNS. Returns each row's chance, and its question's number."""
    learner, millis = pl.col("learner_id"), pl.col("millis")
    named = given["learner_id"].unique().to_list()
    given = given.with_row_index("row").with_columns(learner.replace_strict(named, ids := stored_ids(channel, named)))
    stored = stored_answers(channel, ExportRequest(), list(set(ids)))
    # An answer that is stored already must not be predicted from itself, nor from those after it.
    again = given.join(stored, ["learner_id", "question_id", "millis"], "semi").group_by(learner).agg(cut=millis.min())
    stored = stored.join(again, "learner_id", "left", maintain_order="left").remove(millis >= pl.col("cut")).drop("cut")
    given = given.sort(pl.when(millis.is_not_null().all().over(learner)).then(millis), maintain_order=True)
    if frozen:
        given = given.with_columns(correct=pl.lit(np.nan))
    rows = pl.concat([stored, given], how="diagonal").sort("learner_id", maintain_order=True)
    answers, learner_ids = answers_of(rows, version.bank)
    answers = with_profiles(channel, version.model.pal_version, answers, learner_ids)
    order = rows.with_row_index().drop_nulls("row").sort("row")["index"].to_numpy()
    return version.model.tracer.trace_many(answers, version.bank)[order], answers.questions[order]

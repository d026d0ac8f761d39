"""Many learners' mastery, from their stored answers."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import grpc
import numpy as np
import polars as pl

from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_ANSWERS, TABLE_ENROLMENTS, ExportRequest
from waypost_knowledge_tracer.answers import Floats, Ints
from waypost_knowledge_tracer.mastery import Standing
from waypost_knowledge_tracer.reading import answers_of, export
from waypost_knowledge_tracer.versions import Version

_CELLS_AT_ONCE = 1_000_000


class Masteries(NamedTuple):
    """The arrays are [learners, concepts]."""

    learner_ids: list[str]
    mastery: Floats
    evidence: Floats
    last_times: Floats


def members(channel: grpc.Channel, course_id: str, enrolled_too: bool, exclude_staff: bool) -> list[str]:
    tables = [TABLE_ANSWERS, *[TABLE_ENROLMENTS] * enrolled_too]
    requests = (ExportRequest(table=table, course_id=course_id, exclude_staff=exclude_staff) for table in tables)
    ids = pl.concat(rows["learner_id"].unique() for request in requests for rows in export(channel, request))
    return ids.unique().sort().to_list()


def masteries(version: Version, rows: pl.DataFrame, concepts: Ints, time: float) -> Iterator[Masteries]:
    """For the learners of some answers, a few at a time. The last is a learner without any, whose id is empty."""
    model, bank = version.model.mastery, version.bank
    answers, learner_ids = answers_of(rows, bank)
    learner_ids.append("")
    step = _CELLS_AT_ONCE // len(bank.concepts) + 1
    for first in range(0, len(learner_ids), step):
        ids, own = (
            learner_ids[first : first + step],
            answers[slice(*answers.learners.searchsorted([first, first + step]))],
        )
        standing = Standing.of_newcomers(len(ids), bank)
        model.advance(standing, type(own)(own.learners - first, own.questions, own.correct, own.times), bank)
        figures = model.at(standing, time), standing.evidence, standing.last_times
        yield Masteries(ids, *(each[:, concepts] for each in figures))


def table_of(part: Masteries, names: list[str], version: str, since: float, time: float) -> pl.DataFrame:
    learners, concepts = np.nonzero((part.evidence > 0) & (part.last_times >= since))
    last_answer = pl.Series(part.last_times[learners, concepts] * 1000).round().cast(pl.Int64).replace(0, None)
    return pl.DataFrame(
        {
            "learner_id": pl.Series(part.learner_ids, dtype=pl.String).gather(learners),
            "concept": pl.Series(names, dtype=pl.String).gather(concepts),
            "mastery": part.mastery[learners, concepts].round(6),
            "evidence": part.evidence[learners, concepts].astype(np.int64),
            "last_answer": last_answer.cast(pl.Datetime("ms", "UTC")),
        }
    ).with_columns(
        as_of=pl.lit(datetime.fromtimestamp(time, UTC), pl.Datetime("ms", "UTC")),
        model_version=pl.lit(version or None, pl.String),
    )

"""Reads a ledger from log_ingest. Staff, and events without a time, are left out."""

from collections.abc import Sequence
from dataclasses import fields

import grpc
import polars as pl

from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_dropout_scorer.ledger import ANSWER, NEVER, NO_ITEM, POST, SHARED_KINDS, VIEW, Enrolments, Events, Ledger
from waypost_dropout_scorer.syllabus import Syllabus

_PAIR = ["learner_id", "course_id"]
_TABLES = (pb.TABLE_VIEWINGS, pb.TABLE_ANSWERS, pb.TABLE_ACTIVITY, pb.TABLE_ENROLMENTS)
_POSTS = r"(?i)^(comment|reply|post)$"
_LEARNERS_AT_ONCE = 50_000


def export(channel: grpc.Channel, request: pb.ExportRequest) -> pl.DataFrame:
    request.exclude_staff = True
    parts = LogIngestServiceStub(channel).Export(request)
    rows = pl.concat(pl.read_ipc_stream(part.arrow).drop("text", strict=False) for part in parts)
    return rows.cast({pl.selectors.datetime(): pl.Int64})


def learners_of(channel: grpc.Channel, course_id: str) -> list[str]:
    tables = (export(channel, pb.ExportRequest(table=table, course_id=course_id)) for table in _TABLES)
    return pl.concat(rows["learner_id"].unique() for rows in tables).unique().sort().to_list()


def read_ledger(channel: grpc.Channel, syllabus: Syllabus, learner_ids: Sequence[str] = ()) -> Ledger:
    """All that the named learners did, in any course; by default, everyone."""
    groups = [learner_ids[at : at + _LEARNERS_AT_ONCE] for at in range(0, len(learner_ids) or 1, _LEARNERS_AT_ONCE)]
    viewings, answers, activity, enrolled = (
        pl.concat(export(channel, pb.ExportRequest(table=table, learner_ids=group)) for group in groups)
        for table in _TABLES
    )
    activities = activity["kind"].unique().sort()
    activities = activities.filter(~activities.str.contains(_POSTS))
    events = _in_courses(_events(viewings, answers, activity, activities), enrolled, syllabus.places)
    events = events.sort("learner_id", "time", maintain_order=True)
    enrolments = _enrolments(events, enrolled)
    course_ids = enrolments["course_id"].unique().sort()
    enrolments = enrolments.with_columns(course=pl.col("course_id").cast(pl.Enum(course_ids)).to_physical())
    events = events.join(enrolments.select(*_PAIR, "enrolment"), _PAIR, "left", maintain_order="left").with_columns(
        pl.col("enrolment").fill_null(-1),
        item=pl.when(pl.col("item_id").is_null()).then(NO_ITEM).otherwise(_hashed("item_id")),
    )
    studied = events.with_row_index().filter(pl.col("kind") < POST)
    firsts = studied.filter(pl.struct("enrolment", "kind", "item").is_first_distinct())["index"]
    events = events.with_columns(novel=pl.repeat(False, events.height, eager=True).scatter(firsts, True))
    return Ledger(
        [syllabus.course(course_id) for course_id in course_ids],
        activities.to_list(),
        Enrolments(enrolments["learner_id"], *(enrolments[field.name].to_numpy() for field in fields(Enrolments)[1:])),
        Events(*(events[field.name].to_numpy() for field in fields(Events))),
    )


def _hashed(name: str) -> pl.Expr:
    return pl.col(name).hash().reinterpret(signed=True)


def _events(
    viewings: pl.DataFrame, answers: pl.DataFrame, activity: pl.DataFrame, activities: pl.Series
) -> pl.DataFrame:
    both = (*_PAIR, "received")
    named = pl.col("kind").cast(pl.Enum(activities), strict=False).to_physical().cast(pl.Int32)
    tables = [
        viewings.lazy().select(
            *both, "end", "seconds", time="start", kind=VIEW, item_id="video_id", share=pl.col("coverage")
        ),
        answers.lazy().select(*both, "time", kind=ANSWER, item_id="question_id", share="correct"),
        activity.lazy().select(*both, "time", "count", kind=(named + SHARED_KINDS).fill_null(POST), item_id="video_id"),
    ]
    return (
        pl.concat(tables, how="diagonal")
        .drop_nulls("time")
        .with_columns(pl.col("end").fill_null(pl.col("time")), pl.col("count").fill_null(1))
        .cast(dict.fromkeys(("count", "seconds", "share"), pl.Float32))
        .filter(pl.col("count") > 0)
        .collect()
    )


def _in_courses(events: pl.DataFrame, enrolled: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Gives an event that names no course the course of its video or question.

    Of several, it prefers one that the learner has joined, then one that is running, then the one that they have used
    most so far. If that does not settle it, the event counts in each.
    """
    if not events["course_id"].has_nulls() or places.is_empty():
        return events
    time, course_id = pl.col("time"), pl.col("course_id")
    joined = enrolled.lazy().select(*_PAIR, joined=pl.col("start").fill_null(-NEVER))
    placed = (
        events.lazy()
        .filter(course_id.is_null())
        .sort("time", maintain_order=True)
        .with_row_index()
        .with_columns(source=pl.when(pl.col("kind") == ANSWER).then(ANSWER).otherwise(VIEW))
        .drop("course_id")
        .join(places.lazy(), ["source", "item_id"], "left", maintain_order="left")
        .join(joined, _PAIR, "left", maintain_order="left")
        .with_columns(
            fit=(pl.col("joined") <= time).fill_null(False) * 2**41
            + time.is_between("opens", "closes").fill_null(False) * 2**40
            + pl.int_range(pl.len()).over(_PAIR)
        )
        .filter(pl.col("fit") == pl.col("fit").max().over("index"))
        .select(events.columns)
    )
    return pl.concat([events.filter(course_id.is_not_null()), placed.collect()])


def _enrolments(events: pl.DataFrame, enrolled: pl.DataFrame) -> pl.DataFrame:
    time, place = pl.col("time"), pl.col("index").cast(pl.Int64)
    seen = events.lazy().group_by(_PAIR).agg(first_event=time.min(), last_event=time.max()).drop_nulls("course_id")
    ranges = (
        events.lazy().with_row_index().group_by("learner_id").agg(events_from=place.min(), events_to=place.max() + 1)
    )
    return (
        seen.join(enrolled.lazy().with_columns(pl.col("start").fill_null(-NEVER)), _PAIR, "full", coalesce=True)
        .join(ranges, "learner_id", "left")
        .sort(_PAIR)
        .with_columns(
            pl.col("events_from", "events_to").fill_null(0),
            pl.col("start", "last_event").fill_null(-NEVER),
            pl.col("end").fill_null(NEVER),
            pl.col("passed").fill_null(False),
            begins=pl.min_horizontal("start", "first_event"),
            learner=_hashed("learner_id"),
            enrolment=pl.int_range(pl.len(), dtype=pl.Int32),
        )
        .collect()
    )

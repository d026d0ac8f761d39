"""The observed rates and their quartiles. Staff never count."""

import time
from collections.abc import Callable
from datetime import datetime

import grpc
import polars as pl

from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_resource_evaluator.content import Content
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.settings import ResourceSettings

QUARTILES = 4
_COMPLETE = 0.9 - 1e-6  # Of a video; players seldom report its last seconds.
_FEWEST_TO_RANK = 8
_PLACE = {"course_id": pl.String, "video_id": pl.String}


def observed_rates(
    channel: grpc.Channel, content: Content, settings: ResourceSettings, until: datetime | None = None
) -> dict[Measure, pl.DataFrame]:
    """For each measure that the platform has data for: resource_id, audience, rate, quartile (from 1) and `typical`.

    The quartiles' bounds, and the models, come from the typical resources alone.
    """

    def export(table: pb.Table.ValueType, reduce: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        request = pb.ExportRequest(table=table, exclude_staff=True)
        if until:
            request.until_time.FromDatetime(until)
        parts = LogIngestServiceStub(channel).Export(request)
        return pl.concat(reduce(pl.read_ipc_stream(part.arrow)) for part in parts)

    watched = export(
        pb.TABLE_VIEWINGS, lambda rows: rows["learner_id", "video_id", "course_id", "total_coverage"].unique()
    )
    enrolled = export(pb.TABLE_ENROLMENTS, lambda rows: rows["learner_id", "course_id"])
    is_post = pl.col("kind").str.contains(r"(?i)^(comment|reply|post)$") & pl.col("video_id").is_not_null()
    posts = export(pb.TABLE_ACTIVITY, lambda rows: rows.filter(is_post)["video_id", "count"])

    viewers = (
        watched.filter(~pl.col("video_id").is_in(list(content.deleted_video_ids)))
        .group_by("learner_id", resource_id="video_id")
        .agg(pl.col("total_coverage").max())
    )
    now = until.timestamp() if until else time.time()
    tables = {
        Measure.course_completion: (_course_completion(watched, enrolled, content, now), settings.min_learners),
        Measure.video_comments: (_video_comments(viewers, posts, content), settings.min_viewers),
        Measure.video_completion: (_video_completion(viewers), settings.min_viewers),
    }
    return {measure: _ranked(rows, fewest) for measure, (rows, fewest) in tables.items() if rows.height}


def _course_completion(watched: pl.DataFrame, enrolled: pl.DataFrame, content: Content, now: float) -> pl.DataFrame:
    """A course's learners are those enrolled in it and those who watched in it. A view that names no course counts for
    each course that holds the video, unless that course's enrolments are known and could tell."""
    places = [
        (course_id, video_id, place.release_time.seconds > now)
        for course_id, syllabus in content.syllabi.items()
        for video_id, place in syllabus.items()
        if not place.restriction.closed
    ]
    required = pl.DataFrame(places, _PLACE | {"unreleased": pl.Boolean}, orient="row")
    running = [course_id for course_id, course in content.courses.items() if course.end_time.seconds > now]
    courses = required.group_by("course_id").agg(videos=pl.len(), unreleased=pl.col("unreleased").any())
    required = required.with_columns(shared=pl.len().over("video_id") > 1)
    views = watched.rename({"course_id": "named"}).join(required, "video_id")
    unclear = pl.col("shared") & pl.col("course_id").is_in(enrolled["course_id"].unique().implode())
    joined = views.filter((pl.col("named") == pl.col("course_id")).fill_null(~unclear))["learner_id", "course_id"]
    seen = views.group_by("learner_id", "course_id").agg(seen=pl.col("video_id").n_unique())
    return (
        pl.concat([enrolled, joined])
        .unique()
        .filter(pl.col("course_id").is_in(seen["course_id"].unique().implode()))
        .join(courses, "course_id")
        .join(seen, ["learner_id", "course_id"], "left")
        .group_by(resource_id="course_id")
        .agg(
            audience=pl.len(),
            rate=(pl.col("seen").fill_null(0) == pl.col("videos")).mean(),
            final=~pl.col("unreleased").any(),
        )
        .with_columns(final=pl.col("final") & ~pl.col("resource_id").is_in(running), typical=True)
    )


def _video_comments(viewers: pl.DataFrame, posts: pl.DataFrame, content: Content) -> pl.DataFrame:
    """As in the paper, videos without comments set no bounds. They rank lowest, unless their course has no forum."""
    discussed = set(posts["video_id"])
    with_forum = discussed.union(*(videos for videos in content.syllabi.values() if not discussed.isdisjoint(videos)))
    comments = posts.group_by(resource_id="video_id").agg(pl.col("count").sum())
    rows = viewers.group_by("resource_id").len("audience").join(comments, "resource_id", "left")
    return rows.filter(pl.col("count").sum() > 0).select(
        "resource_id",
        "audience",
        rate=pl.col("count").fill_null(0) / pl.col("audience"),
        final=pl.col("resource_id").is_in(list(with_forum)),
        typical=pl.col("count").fill_null(0) > 0,
    )


def _video_completion(viewers: pl.DataFrame) -> pl.DataFrame:
    return (
        viewers.drop_nulls("total_coverage")
        .group_by("resource_id")
        .agg(audience=pl.len(), rate=(pl.col("total_coverage") >= _COMPLETE).mean())
        .with_columns(final=True, typical=True)
    )


def _ranked(rows: pl.DataFrame, fewest: int) -> pl.DataFrame:
    """Equal rates share the quartile of their middle rank, but the lowest rate is in the first and the highest in the
    last. The paper's logarithm keeps the order, so it is not taken."""
    rate, final = pl.col("rate"), pl.col("final")
    rows = rows.with_columns(rate=pl.when(pl.col("audience") >= fewest).then(rate))
    rows = rows.with_columns(typical=pl.col("typical") & final & rate.is_not_null())
    typical = pl.when("typical").then(rate)
    by_rank = ((typical.rank() - 0.5) * QUARTILES / typical.count()).floor() + 1
    quartile = pl.when(rate <= typical.min()).then(1).when(rate >= typical.max()).then(QUARTILES).otherwise(by_rank)
    ranks = rate.is_not_null() & final & (typical.count() >= _FEWEST_TO_RANK) & (typical.min() < typical.max())
    return (
        rows.with_columns(quartile=pl.when(ranks).then(quartile).cast(pl.Int32))
        .with_columns(pl.col("typical") & pl.col("quartile").is_not_null())
        .select("resource_id", "audience", "rate", "quartile", "typical")
        .sort("resource_id")
    )

"""Stored rows as the tables that callers see. Times are still integers here."""

import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost_log_ingest.events import IS_STAFF
from waypost_log_ingest.playback.coverage import with_coverage
from waypost_log_ingest.playback.store import StoredViewing
from waypost_storage.database import frame_of

VIEW_FIELDS = ("video_id", "course_id", "time", "seconds", "watch_percentage")
ENROLMENT_FIELDS = ("course_id", "time", "role", "start", "end", "passed")
VIEWING_COLUMNS = (
    *("learner_id", "video_id", "course_id", "start", "end"),
    *("seconds", "estimated", "coverage", "total_coverage", "reached", "received"),
)

_STORED_VIEWING = {
    name: {int: pl.Int64, bool: pl.Boolean, float: pl.Float64, bytes: pl.Binary}.get(kind, pl.String)
    for name, kind in StoredViewing.__annotations__.items()
}


def viewings_table(
    played: list[StoredViewing], views: pl.DataFrame, catalog: CatalogMirror, until: int | None = None
) -> pl.DataFrame:
    """Viewings joined from signals and those sent whole, oldest first for each learner; with their spans."""
    joined = frame_of(played, _STORED_VIEWING).with_columns(id=pl.lit(0, pl.Int64))
    whole = (
        views.select("id", "learner_id", "received", *VIEW_FIELDS)
        .rename({"time": "start"})
        .with_columns(
            end=pl.col("start") + (pl.col("seconds").fill_null(0) * 1000).round().cast(pl.Int64), estimated_seconds=0.0
        )
    )
    viewings = pl.concat([joined, whole], how="diagonal").sort("learner_id", "start", "id", "video_id")
    if until is not None:  # Before coverage, so that no later viewing shows in it.
        viewings = viewings.filter(pl.col("start").fill_null(until) <= until)
    if played:
        catalog.refresh()
    return with_coverage(viewings, catalog.videos).select(*VIEWING_COLUMNS, "spans")


def enrolments_table(events: pl.DataFrame) -> pl.DataFrame:
    """How each enrolment stands after all its events. Enrolling again reopens one that had ended."""
    start, end = pl.col("start"), pl.col("end")
    role = pl.coalesce(pl.col("role").filter(IS_STAFF).last(), pl.col("role").drop_nulls().last())  # Staff enrol too.
    return (
        events.sort("learner_id", pl.coalesce("time", "received"), "id")
        .group_by("learner_id", "course_id", maintain_order=True)
        .agg(role, pl.col("start", "end", "passed").drop_nulls().last())
        .with_columns(end=pl.when(start.is_null() | (end >= start)).then(end))
    )


def without_staff(rows: pl.DataFrame, enrolments: pl.DataFrame) -> pl.DataFrame:
    """Drops what people did in courses where they are staff, and what any staff did in no named course."""
    staff = enrolments.filter(IS_STAFF).select("learner_id", "course_id")
    anywhere = staff.with_columns(course_id=pl.lit(None, pl.String))
    return rows.join(
        pl.concat([staff, anywhere]),
        on=["learner_id", "course_id"],
        how="anti",
        nulls_equal=True,
        maintain_order="left",
    )

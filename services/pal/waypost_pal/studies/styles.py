"""The facts of the learning-style report (Zhong et al., section 3). Learners appear only as counts."""

from dataclasses import dataclass
from datetime import datetime

import grpc
import numpy as np
import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_VIEWINGS, ExportRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_pal.studies.coherence import coherence
from waypost_pal.studies.markov import dependence, markov_tests
from waypost_runtime.errors import failed_precondition

_NO_DISCIPLINE = "No discipline given"
_VIEWER_BANDS = np.array([0, *(step * 10**power for power in range(9) for step in (1, 2, 5))])


@dataclass(frozen=True)
class Styles:
    totals: dict[str, float]
    period: tuple[datetime, datetime] | None
    tail: pl.DataFrame  # videos, in bands by their number of viewers
    courses: pl.DataFrame
    disciplines: pl.DataFrame
    coherence: pl.DataFrame


def analyze(channel: grpc.Channel, selection: ExportRequest) -> Styles:
    viewings = _read_viewings(channel, selection)
    catalog = CatalogMirror(channel, with_text=True)
    catalog.refresh()
    places = pl.DataFrame(
        [(video.video_id, place.course_id) for video in catalog.videos.values() for place in video.placements],
        {"video_id": str, "course_id": str},
        orient="row",
    )
    listed = pl.Series(list(catalog.videos), dtype=pl.String)
    if selection.course_id:
        places = places.filter(course_id=selection.course_id)
        listed = places["video_id"]

    views = _merged(viewings, "learner")
    videos = _videos(views, listed)
    in_courses = _in_courses(viewings, places, catalog)
    courses = _courses(in_courses)
    fields = _fields_of_learners(in_courses)
    totals = _totals(views, videos) | {"courses": courses.filter(pl.col("course_id") != "").height}
    times = viewings["start"].drop_nulls().sort()
    return Styles(
        totals,
        (times[0], times[-1]) if len(times) else None,
        _tail(videos),
        courses,
        _disciplines(courses, fields),
        coherence(channel, views.join(fields, on="learner", maintain_order="left"), catalog.videos),
    )


def _read_viewings(channel: grpc.Channel, selection: ExportRequest) -> pl.DataFrame:
    """Learner by learner and oldest first, with a number in place of each learner's id."""
    selection.MergeFrom(ExportRequest(table=TABLE_VIEWINGS, exclude_staff=True))
    columns = ["learner_id", "video_id", "course_id", "start"]
    parts = LogIngestServiceStub(channel).Export(selection)
    viewings = pl.concat(pl.read_ipc_stream(part.arrow, columns=columns) for part in parts)
    if viewings.is_empty():
        raise failed_precondition("there are no views to analyze, not counting staff's; `waypost import` stores them")
    return viewings.select(*columns[1:], learner=pl.col("learner_id").rle_id())


def _merged(viewings: pl.DataFrame, *sequence: str) -> pl.DataFrame:
    """A view for each run of viewings of one video, with the run's length as `viewings`."""
    opens = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in (*sequence, "video_id"))
    row = pl.col("viewings")
    firsts = viewings.with_row_index("viewings").filter(opens)
    return firsts.with_columns(viewings=(row.shift(-1, fill_value=viewings.height) - row).cast(pl.Int64))


def _videos(views: pl.DataFrame, listed: pl.Series) -> pl.DataFrame:
    watched = views.group_by("video_id").agg(pl.sum("viewings"), viewers=pl.n_unique("learner"), views=pl.len())
    return watched.join(listed.to_frame("video_id"), on="video_id", how="full", coalesce=True).fill_null(0)


def _totals(views: pl.DataFrame, videos: pl.DataFrame) -> dict[str, float]:
    lengths, viewers, viewings = views["learner"].rle().struct.field("len"), pl.col("viewers"), pl.col("viewings")
    return videos.select(
        learners=len(lengths),
        videos=pl.len(),
        viewings=viewings.sum(),
        median_views=pl.lit(lengths.median()),
        short_share=pl.lit((lengths < 5).mean()),
        sparsity=1 - viewers.mean() / len(lengths),
        unwatched_share=(viewers == 0).mean(),
        one_viewer_share=(viewers == 1).mean(),
        most_viewers=viewers.max(),
        top_tenth_share=viewings.top_k(-(-videos.height // 10)).sum() / viewings.sum(),
        run_length=viewings.sum() / views.height,
        return_share=1 - viewers.sum() / views.height,
    ).row(0, named=True)


def _tail(videos: pl.DataFrame) -> pl.DataFrame:
    bands = _VIEWER_BANDS.searchsorted(videos["viewers"].to_numpy(), side="right")
    banded = videos.with_columns(fewest=_VIEWER_BANDS[bands - 1], most=_VIEWER_BANDS[bands] - 1)
    sums = banded.group_by("fewest", "most").agg(pl.sum("viewings", "views"), videos=pl.len())
    return sums.sort("fewest")


def _in_courses(viewings: pl.DataFrame, places: pl.DataFrame, catalog: CatalogMirror) -> pl.DataFrame:
    """Views by course and learner. One whose events named no course counts in each course that holds its video."""
    viewings = viewings.with_row_index()
    placed = viewings.filter(pl.col("course_id").is_null()).drop("course_id").join(places, on="video_id", how="left")
    both = pl.concat([viewings.drop_nulls("course_id"), placed], how="diagonal")
    ordered = both.with_columns(pl.col("course_id").fill_null("")).sort("course_id", "index")
    facts = pl.DataFrame(
        [(course.course_id, course.title, course.discipline.strip() or None) for course in catalog.courses.values()],
        {"course_id": str, "title": str, "discipline": str},
        orient="row",
    )
    views = _merged(ordered, "course_id", "learner").join(facts, on="course_id", how="left", maintain_order="left")
    return views.with_columns(pl.col("discipline").fill_null(_NO_DISCIPLINE))


def _courses(views: pl.DataFrame) -> pl.DataFrame:
    courses = views.group_by("course_id", maintain_order=True).agg(
        pl.first("title", "discipline"),
        learners=pl.n_unique("learner"),
        videos=pl.n_unique("video_id"),
        viewings=pl.sum("viewings"),
    )
    numbers = views.select(pl.col("course_id").rle_id(), "learner", pl.col("video_id").rank("dense")).cast(pl.Int64)
    course_numbers, learners, videos = (column.to_numpy() for column in numbers)
    first, second = markov_tests(course_numbers, learners, videos, courses.height)
    courses = courses.with_columns(steps=first.steps, dependence=pl.Series(dependence(first, second)))
    for order, test in {"first": first, "second": second}.items():
        method = np.where(test.shuffled, "permutation", "chi-square")
        results = {"g": test.g.round(2), "df": test.degrees, "p": test.p, "method": method}
        tested = (pl.col("dependence") != "untested") & pl.Series(test.degrees > 0)
        courses = courses.with_columns(
            pl.when(tested).then(pl.Series(values)).alias(f"{order}_{name}") for name, values in results.items()
        )
    return courses.sort("viewings", descending=True, maintain_order=True)


def _fields_of_learners(views: pl.DataFrame) -> pl.DataFrame:
    """Each learner's most watched discipline, and whether it is their only one."""
    counts = views.group_by("learner", "discipline").len().sort("len", "discipline")
    return counts.group_by("learner").agg(pl.last("discipline"), stayed=pl.len() == 1)


def _disciplines(courses: pl.DataFrame, fields: pl.DataFrame) -> pl.DataFrame:
    of_courses = courses.group_by("discipline").agg(pl.sum("viewings"), "dependence", courses=pl.len())
    of_learners = fields.group_by("discipline").agg(learners=pl.len(), stayed=pl.mean("stayed"))
    both = of_courses.join(of_learners, on="discipline", how="left").with_columns(pl.col("learners").fill_null(0))
    return both.sort("viewings", "discipline", descending=[True, False])

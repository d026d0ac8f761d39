"""MOOCCubeX's user-video, user-problem, comment, reply and user files."""

from datetime import timedelta, timezone
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from waypost_log_ingest.events import column
from waypost_log_ingest.formats.event import Event, InvalidError, Occasion, Outcome, millis
from waypost_tables.options import TableError

# Its times carry no offset, and XuetangX is in Beijing.
_BEIJING = timezone(timedelta(hours=8))
_YEAR_10000 = 253_402_300_800


class _Segment(msgspec.Struct, gc=False):
    start_point: float
    end_point: float
    local_start_time: float
    speed: float | None = None


class _Watching(msgspec.Struct):
    video_id: str
    segment: list[_Segment]


class Who(msgspec.Struct):
    id: str | int | None = None
    user_id: str | int | None = None
    course_order: list[str | int] | None = None  # Only a user has it, whose `id` is then the learner.


class Record(Who):
    seq: list[_Watching] | None = None
    problem_id: str | int | None = None
    is_correct: float | bool | None = None
    submit_time: str | None = None
    text: str | None = None
    resource_id: str | None = None
    course_id: str | None = None
    create_time: str | None = None
    enroll_time: list[str] | None = None


class PostCourses:
    """Comments and replies do not name their course. The data set's relation files do, if they lie near the file."""

    def __init__(self, path: Path) -> None:
        self._folders = (path.parent, path.resolve().parent.parent / "relations")

    def with_courses(self, events: pl.DataFrame) -> pl.DataFrame:
        if "event_id" not in events or not events["event_id"].str.contains("^(?:Cm|Rp)_").any():
            return events
        courses = self._courses.filter(pl.col("post").is_in(events["event_id"].implode())).unique("post", keep="first")
        found = pl.col("event_id").replace_strict(courses["post"], courses["course"], default=None)
        return events.with_columns(course_id=pl.coalesce(column(events, "course_id"), found).cast(pl.String))

    @cached_property
    def _courses(self) -> pl.DataFrame:
        comments = self._relation("course-comment.txt", "course", "post")
        replies = self._relation("comment-reply.txt", "post", "reply").join(comments, "post", maintain_order="left")
        return pl.concat([comments, replies.select("course", post="reply")])

    def _relation(self, name: str, *columns: str) -> pl.DataFrame:
        schema = dict.fromkeys(columns, pl.String)
        path = next((folder / name for folder in self._folders if (folder / name).is_file()), None)
        if path is None:
            return pl.DataFrame(schema=schema)
        try:
            return pl.read_csv(path, separator="\t", has_header=False, schema=schema, glob=False)
        except pl.exceptions.PolarsError:
            raise TableError(f"{name} must have two ids on each line, with a tab between them") from None


def learner(record: Who) -> str:
    user = record.user_id if record.course_order is None else record.id
    return "" if user is None else _prefixed("U_", user)


def decode(record: Record) -> Outcome:
    learner_id = learner(record)
    if not learner_id:
        raise InvalidError("user_id is missing")
    if record.seq is not None:
        segments = ((watching.video_id, segment) for watching in record.seq for segment in watching.segment)
        return [event for video, segment in segments for event in _played(learner_id, video, segment)] or "mooccubex"
    if record.course_order is not None:
        return _enrolments(learner_id, record.course_order, record.enroll_time or []) or "mooccubex"
    occasion = Occasion(learner_id, record.course_id, millis(record.submit_time or record.create_time, _BEIJING))
    if record.problem_id is not None:
        if record.is_correct is None:
            raise InvalidError("is_correct is missing")
        # `score` comes without its maximum.
        return [occasion.answer(_prefixed("Pm_", record.problem_id), record.is_correct, 1)]
    video = record.resource_id if (record.resource_id or "").startswith("V_") else None
    post = occasion.activity("reply" if str(record.id).startswith("Rp_") else "comment", record.text, video)
    if record.id is not None:
        post.event_id = str(record.id)
    return [post]


def _played(learner_id: str, video: str, segment: _Segment) -> tuple[Event, Event]:
    rate = segment.speed or 1.0
    start = segment.local_start_time
    end = start + max(segment.end_point - segment.start_point, 0) / rate
    if not 0 <= start <= end < _YEAR_10000:
        raise InvalidError("a segment's time or speed is out of range")
    return (
        Occasion(learner_id, None, int(start * 1000)).playback("play", video, segment.start_point, rate=rate),
        Occasion(learner_id, None, int(end * 1000)).playback("pause", video, segment.end_point, rate=rate),
    )


def _enrolments(learner_id: str, courses: list[str | int], times: list[str]) -> list[Event]:
    if len(courses) != len(times):
        raise InvalidError("course_order and enroll_time differ in length")
    return [
        Occasion(learner_id, _prefixed("C_", course), millis(time, _BEIJING)).enrolment("start")
        for course, time in zip(courses, times, strict=True)
    ]


def _prefixed(prefix: str, key: str | int) -> str:
    """Some of the files give a bare number for an id that the others give with its prefix."""
    return f"{prefix}{key}" if str(key).isdigit() else str(key)

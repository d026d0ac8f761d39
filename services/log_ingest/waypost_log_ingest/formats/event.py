"""The event that platforms' decoders make, and the rules that make their formats agree."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from waypost_log_ingest.events import SCHEMA, TIME
from waypost_log_ingest.formats import ids

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_TAG = re.compile(r"<[^<>]*>")


class InvalidError(ValueError):
    """A record that is of use but cannot be decoded. Its message never quotes the record."""


class Event(msgspec.Struct, gc=False):
    """A row of the event schema, with times in Unix milliseconds."""

    kind: str
    learner_id: str
    course_id: str | None = None
    time: int | None = None
    video_id: str | None = None
    position: float | None = None
    seek_to: float | None = None
    rate: float | None = None
    duration: float | None = None
    event_id: str | None = None
    question_id: str | None = None
    correct: float | None = None
    activity: str | None = None
    text: str | None = None
    role: str | None = None
    start: int | None = None
    end: int | None = None
    passed: bool | None = None
    alias: str | None = None
    line: int = 0


# A record's events or, if Waypost has no use for it, its type.
Outcome = list[Event] | str


class Occasion(msgspec.Struct, gc=False):
    """Who did something, in which course and when. Its methods say what they did."""

    learner_id: str
    course_id: str | None
    time: int | None
    statement_id: str | None = None

    def playback(
        self,
        kind: str,
        video: str | None,
        position: float | None = None,
        seek_to: float | None = None,
        rate: float | None = None,
        duration: float | None = None,
    ) -> Event:
        if not video:
            raise InvalidError(f"the {kind} event names no video")
        # Open edX rounds seconds for xAPI; doing so for all formats makes copies of an event equal.
        position, seek_to = _rounded(position), _rounded(seek_to)
        video_id = ids.resource_id(video)
        return Event(
            kind, self.learner_id, self.course_id, self.time, video_id, position, seek_to, rate, duration or None
        )

    def answer(self, question: str | None, grade: float, maximum: float) -> Event:
        if not question:
            raise InvalidError("the answer names no question")
        if not (math.isfinite(grade) and 0 < maximum < math.inf):
            raise InvalidError("the grade or its maximum is out of range")
        event = self._event("answer")
        event.question_id = ids.resource_id(question)
        event.correct = min(max(grade / maximum, 0.0), 1.0)  # Penalties and extra credit go past the ends.
        event.event_id = self._id(f"{event.correct:.4f}")
        return event

    def activity(self, activity: str, text: str | None = None, video: str | None = None) -> Event:
        event = self._event("activity")
        event.activity, event.text, event.event_id = activity, text or None, self._id(activity)
        event.video_id = ids.resource_id(video) if video else None
        return event

    def enrolment(self, change: str) -> Event:
        """`change` is "start", "end", "passed" or "failed"."""
        event = self._event("enrolment")
        event.start = self.time if change == "start" else None
        event.end = self.time if change == "end" else None
        event.passed = {"passed": True, "failed": False}.get(change)
        return event

    def role(self, role: str) -> Event:
        event = self._event("enrolment")
        event.role, event.event_id = role, f"role:{role}"  # Many events restate a role; one is enough.
        return event

    def _event(self, kind: str) -> Event:
        return Event(kind, self.learner_id, self.course_id, self.time)

    def _id(self, what: str) -> str | None:
        # Each format gives an event an id of its own, but all of them copy its time.
        return self.statement_id if self.time is None else f"{what}@{self.time}"


def millis(text: str | None, zone: tzinfo = UTC) -> int:
    """Cuts an ISO 8601 time to Unix milliseconds. `zone` is for a time that has no offset."""
    if text is None:
        raise InvalidError("the time is missing")
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidError("the time is not a valid ISO 8601 time") from None
    return ((time if time.tzinfo else time.replace(tzinfo=zone)) - _EPOCH) // _MILLISECOND


def playback_rate(speed: float | str | None) -> float | None:
    """Reads a rate that players write as 1.5, "1.50" or "1.5x"."""
    try:
        return float(speed.removesuffix("x")) if isinstance(speed, str) else speed
    except ValueError:
        raise InvalidError("the playback rate is not a number") from None


def post_text(*parts: str | None) -> str:
    """A forum post's title and body as plain text. Editors wrap HTML in a tag; anything else is text already."""
    plain = (html.unescape(_TAG.sub(" ", part)) if part.startswith("<") else part for part in parts if part)
    return "\n".join(" ".join(part.split()) for part in plain)


def to_frame(events: Sequence[Event]) -> pl.DataFrame:
    columns = filled_columns(events, Event.__struct_fields__)
    types: Mapping[str, pl.DataType] = {name: pl.Int64() if SCHEMA[name] == TIME else SCHEMA[name] for name in columns}
    return pl.DataFrame([pl.Series(name, values, types[name]).cast(SCHEMA[name]) for name, values in columns.items()])


def filled_columns(rows: Sequence[msgspec.Struct], names: Sequence[str]) -> dict[str, list[Any]]:
    """The fields that at least one of the rows has, as columns."""
    columns = ((name, list(map(attrgetter(name), rows))) for name in names)
    return {name: values for name, values in columns if values[0] is not None or values.count(None) < len(values)}


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)

"""The one schema that every route decodes to."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

PLAYBACK_KINDS = ("heartbeat", "play", "pause", "seek", "stop", "speed")
KINDS = (*PLAYBACK_KINDS, "view", "answer", "activity", "enrolment", "alias", "outcome")
# Who a person is does not expire while anything else on them is kept.
LASTING_KINDS = ("enrolment", "alias")
# Open edX, Moodle, Canvas and LTI roles of people who are not there to learn.
IS_STAFF = pl.col("role").str.contains(
    r"(?i)staff|instructor|teach|admin|manager|faculty|lecturer|professor|tutor|mentor|coach|assistant|designer"
    r"|creator|developer|author|moderator|observer|beta.?tester|^ta(enrollment)?$"
)
KIND = pl.Enum(KINDS)
TIME = pl.Datetime("ms", "UTC")

# Named as in users' tables; event.proto says what each column means. A frame may leave out those it has no use for.
SCHEMA = pl.Schema(
    {
        "line": pl.Int64(),  # Where the event stood in its file, call or poll. One record may give several events.
        "kind": KIND,
        "learner_id": pl.String(),
        "video_id": pl.String(),
        "time": TIME,
        "position": pl.Float64(),
        "rate": pl.Float64(),
        "course_id": pl.String(),
        "event_id": pl.String(),
        "seek_to": pl.Float64(),
        "duration": pl.Float64(),
        "seconds": pl.Float64(),
        "watch_percentage": pl.Float64(),
        "question_id": pl.String(),
        "correct": pl.Float64(),
        "activity": pl.String(),
        "count": pl.Int64(),
        "text": pl.String(),
        "role": pl.String(),
        "start": TIME,
        "end": TIME,
        "passed": pl.Boolean(),
        "alias": pl.String(),
        "dropped": pl.Boolean(),
    }
)


class Reject(NamedTuple):
    """A record that cannot be stored. No field may hold a name, an address or a credential."""

    line: int
    cause: str
    payload: str = ""  # A JSON document that can be decoded again, or nothing.
    learner_id: str = ""  # Lets an erasure find it.
    alias: str = ""  # The same, for a record that names two ids.


@dataclass
class Decoded:
    """What a decoder made of some records. A record with neither an event nor a reject was ignored."""

    events: pl.DataFrame = field(default_factory=SCHEMA.to_frame)
    rejects: list[Reject] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)  # By event type.

    @classmethod
    def merge(cls, parts: Sequence["Decoded"]) -> "Decoded":
        if not parts:
            return cls()
        return cls(
            pl.concat([part.events for part in parts], how="diagonal"),
            [reject for part in parts for reject in part.rejects],
            sum((part.ignored for part in parts), Counter()),
        )


def column(events: pl.DataFrame, name: str) -> pl.Expr:
    """A column of the schema, or nulls if the frame leaves it out."""
    return pl.col(name) if name in events.columns else pl.lit(None, SCHEMA[name]).alias(name)


def now_millis() -> int:
    return time.time_ns() // 1_000_000

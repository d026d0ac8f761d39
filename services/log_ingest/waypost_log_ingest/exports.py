"""Bulk reads. They go through the learners a range at a time, so memory does not grow with the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost_log_ingest.aliases import ids_of_person, stored_ids
from waypost_log_ingest.dead_letters import DeadLetter, read_dead_letters
from waypost_log_ingest.erasure import keyed_hashes
from waypost_log_ingest.event_store import FIELDS, read_events
from waypost_log_ingest.events import TIME
from waypost_log_ingest.playback.joining import JoinRules
from waypost_log_ingest.playback.signals import SIGNAL, UNKNOWN_POSITION, Signal
from waypost_log_ingest.playback.store import read_viewings
from waypost_log_ingest.tables import ENROLMENT_FIELDS, VIEW_FIELDS, enrolments_table, viewings_table, without_staff
from waypost_storage.database import Database, Transaction

_RANGE_ROWS = 100_000
_EVENT_FIELDS = {
    "answer": ("question_id", "course_id", "time", "correct"),
    "activity": ("course_id", "time", "activity", "count", "video_id", "text"),
    "outcome": ("course_id", "time", "dropped"),
    "view": VIEW_FIELDS,
    "enrolment": ENROLMENT_FIELDS,
}


@dataclass(frozen=True)
class Selection:
    """ExportRequest says what each field means."""

    kind: str
    course_id: str = ""
    since: int | None = None
    until: int | None = None
    exclude_staff: bool = False
    pseudonymise: bool = False
    learner_ids: Sequence[str] = ()
    notes: bool = False  # Waypost's own, in place of what learners did


class _Course(NamedTuple):
    """A row that names no course belongs to those that hold its video or question."""

    course_id: str
    item_column: str
    item_ids: list[str]


class Exports:
    def __init__(self, database: Database, rules: JoinRules, catalog: CatalogMirror) -> None:
        self._database = database
        self._rules = rules
        self._catalog = catalog

    def table(self, selection: Selection) -> Iterator[pl.DataFrame]:
        course = self._course(selection) if selection.course_id else None
        with self._database.reading() as transaction:
            chosen = _chosen_learners(transaction, selection, course)
        after: str | None = ""
        while after is not None:
            with self._database.reading() as transaction:
                learners, parameters, after = _next_learners(transaction, selection.kind, chosen, after)
                rows = self._rows(transaction, selection, learners, parameters)
                if course:
                    by_item = pl.col(course.item_column).is_in(course.item_ids)
                    rows = rows.filter((pl.col("course_id") == course.course_id).fill_null(by_item))
                if selection.pseudonymise:
                    rows = _pseudonymised(transaction, rows)
            yield _with_times(rows)

    def learner(self, learner_id: str) -> dict[str, pl.DataFrame]:
        """Everything that is held on one person, by table."""
        with self._database.reading() as transaction:
            ids = ids_of_person(transaction, learner_id)
            theirs = "learner_id = ANY(:ids)"
            events = read_events(transaction, ("kind", *FIELDS), theirs, ids=ids).sort("time", "id").drop("id")
            letters = read_dead_letters(transaction, f"{theirs} OR alias = ANY(:ids) ORDER BY id", ids=ids)
            tables = {
                "ids": pl.DataFrame({"learner_id": ids}),
                "viewings": self._rows(transaction, Selection("view"), theirs, {"ids": ids}),
                "signals": _signals(transaction, ids),
                "events": events,
                "dead_letters": pl.DataFrame(letters, DeadLetter.__annotations__, orient="row"),
            }
        return {name: _with_times(rows) for name, rows in tables.items()}

    def _course(self, selection: Selection) -> _Course:
        course_id = selection.course_id
        if selection.kind in ("enrolment", "outcome"):
            return _Course(course_id, "course_id", [])
        self._catalog.refresh()
        if selection.kind == "answer":
            questions = self._catalog.questions.items()
            return _Course(course_id, "question_id", [key for key, each in questions if course_id in each.course_ids])
        videos = self._catalog.videos.items()
        held = [key for key, video in videos if any(place.course_id == course_id for place in video.placements)]
        return _Course(course_id, "video_id", held)

    def _rows(
        self, transaction: Transaction, selection: Selection, learners: str, parameters: dict[str, object]
    ) -> pl.DataFrame:
        def events_of(kind: str, until: int | None = None) -> pl.DataFrame:
            rows = read_events(
                transaction, _EVENT_FIELDS[kind], f"{learners} AND kind = :kind", kind=kind, **parameters
            )
            return rows if until is None else rows.filter(pl.col("time").fill_null(until) <= until)

        rows, time = events_of(selection.kind, selection.until), pl.col("time")
        if selection.kind == "view":
            played = read_viewings(transaction, self._rules, learners, **parameters)
            rows, time = viewings_table(played, rows, self._catalog, selection.until).drop("spans"), pl.col("start")
        elif selection.kind == "enrolment":
            rows, time = enrolments_table(rows), pl.col("end").fill_null(2**62)
        else:
            rows = rows.sort("learner_id", "time", "id").select(
                "learner_id", *_EVENT_FIELDS[selection.kind], "received"
            )
        if selection.kind == "activity":
            rows = rows.rename({"activity": "kind"}).with_columns(pl.col("count").fill_null(1))
            rows = rows.filter(pl.col("kind").str.starts_with("waypost:") == selection.notes)
        if selection.since is not None:
            rows = rows.filter(time >= selection.since)
        return without_staff(rows, enrolments_table(events_of("enrolment"))) if selection.exclude_staff else rows


def _rows_of(kind: str) -> list[str]:
    """The FROM and WHERE clauses that find a kind's rows."""
    return ["events WHERE kind = :kind", *(["viewings WHERE true"] if kind == "view" else [])]


def _chosen_learners(transaction: Transaction, selection: Selection, course: _Course | None) -> list[str] | None:
    """Stored ids, or None for everyone."""
    if selection.learner_ids:
        holders = stored_ids(transaction, list(selection.learner_ids))
        return [holders.get(learner_id, learner_id) for learner_id in selection.learner_ids]
    if course is None:
        return None
    in_course = f"(course_id = :course_id OR (course_id IS NULL AND {course.item_column} = ANY(:item_ids)))"
    sql = " UNION ".join(f"SELECT DISTINCT learner_id FROM {rows} AND {in_course}" for rows in _rows_of(selection.kind))
    found = transaction.rows(sql, kind=selection.kind, course_id=course.course_id, item_ids=course.item_ids)
    return [learner_id for (learner_id,) in found]


def _next_learners(
    transaction: Transaction, kind: str, chosen: list[str] | None, after: str
) -> tuple[str, dict[str, object], str | None]:
    """An SQL condition for the next range of learners, its parameters, and the range's last id unless it is the end."""
    learners, parameters = "learner_id > :after", dict[str, object](after=after)
    if chosen is not None:
        learners += " AND learner_id = ANY(:chosen)"
        parameters["chosen"] = chosen
    ends = [
        transaction.value(
            f"SELECT learner_id FROM {rows} AND {learners} ORDER BY learner_id LIMIT 1 OFFSET {_RANGE_ROWS}",
            kind=kind,
            **parameters,
        )
        for rows in _rows_of(kind)
    ]
    last = min(filter(None, ends), default=None)
    if last is None:
        return learners, parameters, None
    return f"{learners} AND learner_id <= :last", parameters | {"last": last}, last


def _pseudonymised(transaction: Transaction, rows: pl.DataFrame) -> pl.DataFrame:
    learner_ids = rows["learner_id"].unique().to_list()
    pseudonyms = keyed_hashes(transaction, "pseudonym", learner_ids)
    return rows.with_columns(pl.col("learner_id").replace(learner_ids, pseudonyms)).drop("text", strict=False)


def _signals(transaction: Transaction, learner_ids: list[str]) -> pl.DataFrame:
    rows = transaction.rows("SELECT video_id, signals FROM viewings WHERE learner_id = ANY(:ids)", ids=learner_ids)
    signals = np.frombuffer(b"".join(packed for _, packed in rows), SIGNAL)
    video_ids = [video_id for video_id, packed in rows for _ in range(len(packed) // SIGNAL.itemsize)]
    frame = pl.DataFrame(
        {name: np.ascontiguousarray(signals[name]) for name in ("time", "position", "rate_percent", "kind")}
    )
    return (
        frame.select(
            pl.Series("video_id", video_ids, pl.String),
            "time",
            pl.col("kind").replace_strict({kind.value: kind.name.lower() for kind in Signal}, return_dtype=pl.String),
            pl.col("position").replace(UNKNOWN_POSITION, None),
            rate=pl.col("rate_percent").replace(0, None) / 100,
        )
        .unique()
        .sort(pl.all())
    )


def _with_times(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.cast({name: TIME for name in ("time", "start", "end", "received") if name in rows.columns})

"""One learner's history. A read costs what that learner did, whatever the size of the store."""

import re
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost_log_ingest.event_store import FIELDS, read_events
from waypost_log_ingest.playback.joining import JoinRules
from waypost_log_ingest.playback.store import read_viewings
from waypost_log_ingest.tables import viewings_table
from waypost_runtime.errors import invalid_argument
from waypost_storage.database import Database, Transaction

_LEARNER = "learner_id = :learner_id"
_NO_TIME = -(2**56)


@dataclass
class History:
    learner_id: str
    viewings: pl.DataFrame | None
    events: pl.DataFrame
    cursor: str
    reset: bool


class _Place(NamedTuple):
    """Where the store and the caller stand."""

    learner_id: str
    revision: int
    seen_revision: int | None  # None if the caller has no cursor that still holds.
    seen_time: int

    def cursor(self, newest_time: int) -> str:
        return f"{zlib.crc32(self.learner_id.encode())}.{self.revision}.{newest_time}"


class Histories:
    def __init__(self, database: Database, rules: JoinRules, catalog: CatalogMirror) -> None:
        self._database = database
        self._rules = rules
        self._catalog = catalog

    def watch_sequence(self, learner_id: str, cursor: str) -> tuple[list[tuple[int, str]] | None, str]:
        """Each viewing's start and video, or None if they are as they were at the cursor; and the next cursor."""
        with self._database.reading() as transaction:
            place = _place(transaction, learner_id, cursor)
            if place.seen_revision is not None and not _watched_since(transaction, place):
                return None, place.cursor(0)
            played = read_viewings(transaction, self._rules, _LEARNER, learner_id=place.learner_id)
            rows = transaction.rows(
                f"SELECT coalesce(time, {_NO_TIME}), id, video_id FROM events WHERE {_LEARNER} AND kind = 'view'",
                learner_id=place.learner_id,
            )
        rows += [(viewing.start, 0, viewing.video_id) for viewing in played]
        rows.sort()
        return [(0 if start == _NO_TIME else start, video_id) for start, _, video_id in rows], place.cursor(0)

    def history(self, learner_id: str, cursor: str) -> History:
        with self._database.reading() as transaction:
            place = _place(transaction, learner_id, cursor)
            reset = place.seen_revision is None or not _only_follows_on(transaction, place)
            events = read_events(
                transaction,
                ("kind", *FIELDS),
                f"{_LEARNER} AND revision > :seen ORDER BY coalesce(time, {_NO_TIME}), id",
                learner_id=place.learner_id,
                seen=0 if reset else place.seen_revision,
            )
            played = read_viewings(transaction, self._rules, _LEARNER, learner_id=place.learner_id) if reset else []
        newest = max([_NO_TIME if reset else place.seen_time, *events["time"].drop_nulls().tail(1)])
        is_view = events["kind"] == "view"
        viewings = None
        if played or is_view.any():
            viewings = viewings_table(played, events.filter(is_view), self._catalog)
        return History(place.learner_id, viewings, events.filter(~is_view), place.cursor(newest), reset)

    def revisions(self, learner_id: str) -> tuple[int, int, str, int]:
        """The store's revision, that of its last reset, the learner's stored id and the revision of their last row."""
        newest = "(SELECT coalesce(max(revision), 0) FROM {} WHERE learner_id = holder)"
        with self._database.reading() as transaction:
            ((revision, reset_revision, holder, *theirs),) = transaction.rows(
                f"SELECT revision, reset_revision, holder, {newest.format('events')}, {newest.format('viewings')}"
                " FROM log_state,"
                " (SELECT coalesce((SELECT learner_id FROM aliases WHERE alias = :id), :id) AS holder) AS person",
                id=learner_id,
            )
        return revision, reset_revision, holder, max(theirs)


def _place(transaction: Transaction, learner_id: str, cursor: str) -> _Place:
    if not learner_id:
        raise invalid_argument("learner_id is missing")
    ((revision, reset_revision, holder),) = transaction.rows(
        "SELECT revision, reset_revision, (SELECT learner_id FROM aliases WHERE alias = :id) FROM log_state",
        id=learner_id,
    )
    learner_id = holder or learner_id
    if not cursor:
        return _Place(learner_id, revision, None, 0)
    if not (parts := re.fullmatch(r"([0-9]{1,10})\.([0-9]{1,18})\.(-?[0-9]{1,18})", cursor)):
        raise invalid_argument("the cursor is not one that this service gave")
    checksum, seen_revision, seen_time = map(int, parts.groups())
    holds = checksum == zlib.crc32(learner_id.encode()) and reset_revision <= seen_revision <= revision
    return _Place(learner_id, revision, seen_revision if holds else None, seen_time)


def _watched_since(transaction: Transaction, place: _Place) -> bool:
    new = f"{_LEARNER} AND revision > :seen"
    return place.seen_revision != place.revision and bool(
        transaction.value(
            f"SELECT EXISTS (SELECT 1 FROM viewings WHERE {new})"
            f" OR EXISTS (SELECT 1 FROM events WHERE {new} AND kind = 'view')",
            learner_id=place.learner_id,
            seen=place.seen_revision,
        )
    )


def _only_follows_on(transaction: Transaction, place: _Place) -> bool:
    """False if a new event is late or corrects an earlier one, or if a viewing changed: it moves total_coverage."""
    return not _watched_since(transaction, place) and not transaction.value(
        f"SELECT 1 FROM events WHERE {_LEARNER} AND revision > :seen"
        " AND (time IS NULL OR time < :time OR corrected) LIMIT 1",
        learner_id=place.learner_id,
        seen=place.seen_revision,
        time=place.seen_time,
    )

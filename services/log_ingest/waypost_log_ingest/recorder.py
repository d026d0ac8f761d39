"""The one way in: every route hands its decoded events to `Recorder.record`."""

import re

import polars as pl
from prometheus_client import Counter

from waypost_log_ingest.batch_write import IS_INFERRED, BatchWrite
from waypost_log_ingest.dead_letters import Locate
from waypost_log_ingest.event_store import Untimed
from waypost_log_ingest.events import LASTING_KINDS, PLAYBACK_KINDS, TIME, Decoded, column, now_millis
from waypost_log_ingest.identity import with_identities
from waypost_log_ingest.playback.store import joined_rows
from waypost_log_ingest.receipt import Receipt
from waypost_log_ingest.settings import LogIngestSettings
from waypost_log_ingest.validation import validate
from waypost_runtime.errors import invalid_argument
from waypost_storage.database import Database

_EVENTS = Counter("waypost_ingest_events", "Events received, by what became of them", ["disposition"])
_REFUSE = Untimed()


def check_source(source: str) -> None:
    if not re.fullmatch(r"[\w.-]{0,64}", source):
        raise invalid_argument("a source's name is at most 64 letters, digits, dots, hyphens and underscores")


class Recorder:
    def __init__(self, database: Database, settings: LogIngestSettings) -> None:
        self._database = database
        self._settings = settings

    def record(self, decoded: Decoded, locate: Locate | None, source: str = "", untimed: Untimed = _REFUSE) -> Receipt:
        """Stores the events and the rejects in one transaction. Recording any of them again changes nothing.

        Bad events never make it fail. It raises UNAVAILABLE while the database is down, having stored nothing.
        Only a file's events may lack a time, and all of the file's untimed rows must come in one call.
        Without `locate`, rejects are reported but not stored.
        """
        check_source(source)
        received = now_millis()
        events, invalid = validate(decoded.events)
        receipt = Receipt(rejects=[*decoded.rejects, *invalid])
        events = self._unexpired(events, receipt, received)

        # The work on each event is done before taking the writers' turn.
        kinds = set(events["kind"].unique().to_list())
        aliases = _of_kinds(events, kinds & {"alias"}, kinds)
        signals = _of_kinds(events, kinds.intersection(PLAYBACK_KINDS), kinds)
        others = _of_kinds(events, kinds.difference(PLAYBACK_KINDS, ["alias"]), kinds)
        joined = joined_rows(signals, received, self._settings.join_rules) if signals.height else signals
        identified = with_identities(others) if others.height else others

        inferred = aliases.filter(IS_INFERRED).height if aliases.height else 0  # These are no events of their own.

        with self._database.writing() as transaction:
            write = BatchWrite(transaction, source, received, receipt)
            if aliases.height:
                write.aliases(aliases)
            if signals.height:
                write.viewings(joined, signals)
            if others.height:
                write.events(identified, untimed)
            if receipt.rejects:
                write.rejects(locate)

        dropped = len(receipt.rejects) + len(receipt.blocked_lines) + len(receipt.expired_lines)
        receipt.recorded = decoded.events.height + len(decoded.rejects) - dropped - inferred
        _count(receipt, decoded)
        return receipt

    def _unexpired(self, events: pl.DataFrame, receipt: Receipt, now: int) -> pl.DataFrame:
        oldest = self._settings.oldest_kept(now)
        if oldest is None or "time" not in events.columns:
            return events
        expired = (pl.col("time").to_physical() < oldest).fill_null(False) & ~pl.col("kind").is_in(LASTING_KINDS)
        receipt.expired_lines = events.filter(expired)["line"].to_list()
        return events.filter(~expired)


def stamp_missing_times(events: pl.DataFrame, millis: pl.Expr | int) -> pl.DataFrame:
    """For live routes, where an event without a time happened when it was sent."""
    sent = (pl.lit(millis) if isinstance(millis, int) else millis).cast(pl.Int64).cast(TIME)
    return events.with_columns(column(events, "time").fill_null(sent))


def _of_kinds(events: pl.DataFrame, wanted: set[str], present: set[str]) -> pl.DataFrame:
    """Most batches are of one kind, and need no filter."""
    if wanted == present:
        return events
    return events.filter(pl.col("kind").is_in(wanted)) if wanted else events.clear()


def _count(receipt: Receipt, decoded: Decoded) -> None:
    _EVENTS.labels("recorded").inc(receipt.recorded)
    _EVENTS.labels("rejected").inc(len(receipt.rejects))
    _EVENTS.labels("blocked").inc(len(receipt.blocked_lines))
    _EVENTS.labels("ignored").inc(len(receipt.expired_lines) + decoded.ignored.total())

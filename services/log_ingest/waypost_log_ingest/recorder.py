"""The one way in: every route hands its decoded events to `Recorder.record`."""

import re
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from prometheus_client import Counter

from waypost_log_ingest.aliases import add_aliases, stored_ids
from waypost_log_ingest.dead_letters import Locate, store_rejects
from waypost_log_ingest.erasure import erase, erased_among
from waypost_log_ingest.event_store import Untimed, make_room_for_untimed, store_events
from waypost_log_ingest.events import LASTING_KINDS, PLAYBACK_KINDS, TIME, Decoded, Reject, column, now_millis
from waypost_log_ingest.identity import identities, is_untimed, untimed_identities
from waypost_log_ingest.playback import store as viewings
from waypost_log_ingest.revisions import next_revision, void_cursors
from waypost_log_ingest.settings import LogIngestSettings
from waypost_log_ingest.validation import rejects_of, validate
from waypost_runtime.errors import invalid_argument
from waypost_storage.database import Database, Transaction

_EVENTS = Counter("waypost_ingest_events", "Events received, by what became of them", ["disposition"])


@dataclass
class Receipt:
    recorded: int = 0
    rejects: list[Reject] = field(default_factory=list)
    blocked_lines: list[int] = field(default_factory=list)
    expired_lines: list[int] = field(default_factory=list)
    video_ids: list[str] = field(default_factory=list)
    revisions: list[int] = field(default_factory=list)
    """Those that left viewings to settle."""


def check_source(source: str) -> None:
    if not re.fullmatch(r"[\w.-]{0,64}", source):
        raise invalid_argument("a source's name is at most 64 letters, digits, dots, hyphens and underscores")


class Recorder:
    def __init__(self, database: Database, settings: LogIngestSettings) -> None:
        self._database = database
        self._settings = settings

    def record(self, decoded: Decoded, locate: Locate | None, source: str = "", untimed: Untimed = "refuse") -> Receipt:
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
        is_playback, is_alias = pl.col("kind").is_in(PLAYBACK_KINDS), pl.col("kind") == "alias"
        others = events.filter(~is_playback)
        signals = events.filter(is_playback) if others.height else events
        aliases, others = others.filter(is_alias), _with_identities(others.filter(~is_alias))
        joined = viewings.joined_rows(signals, received, self._settings.join_rules) if signals.height else None
        qualify = partial(_qualified, source)

        with self._database.writing() as transaction:
            if aliases.height:
                self._record_aliases(transaction, aliases, source, received, receipt)
            named = pl.concat([rows["learner_id"].unique() for rows in (others, joined) if rows is not None])
            rejected = (qualify(name) for reject in receipt.rejects for name in (reject.learner_id, reject.alias))
            learner_ids = [qualify(learner_id) for learner_id in named.to_list()]
            erased = erased_among(transaction, [*learner_ids, *filter(None, rejected)])
            holders = stored_ids(transaction, learner_ids) if _has_aliases(transaction) else {}
            learner_id = pl.lit(f"{source}:") + pl.col("learner_id") if source else pl.col("learner_id")

            def as_stored(rows: pl.DataFrame) -> pl.DataFrame:
                rows = rows.filter(~learner_id.is_in(list(erased))) if erased else rows
                if not holders:
                    return rows.with_columns(learner_id=learner_id, moved=False)
                return rows.with_columns(learner_id=learner_id.replace(holders), moved=learner_id.is_in(list(holders)))

            revision = next_revision(transaction)
            if joined is not None:
                viewings.append(transaction, as_stored(joined), revision)
                receipt.revisions.append(revision)
            if others.height:
                others = as_stored(others).with_columns(received=received)
                if make_room_for_untimed(transaction, others.filter(is_untimed(others)), untimed):
                    void_cursors(transaction)
                store_events(transaction, others, revision)
            if erased:
                receipt.blocked_lines += events.filter(~is_alias & learner_id.is_in(list(erased)))["line"].to_list()
            self._record_rejects(transaction, receipt, locate, source, received, erased)

        watched = [rows["video_id"] for rows in (joined, others) if rows is not None and "video_id" in rows.columns]
        receipt.video_ids = pl.concat(watched).unique().drop_nulls().to_list() if watched else []
        receipt.recorded = (
            decoded.events.height
            + len(decoded.rejects)
            - sum(map(len, (receipt.rejects, receipt.blocked_lines, receipt.expired_lines)))
        )
        _count(receipt, decoded)
        return receipt

    def _unexpired(self, events: pl.DataFrame, receipt: Receipt, now: int) -> pl.DataFrame:
        oldest = self._settings.oldest_kept(now)
        if oldest is None or "time" not in events.columns:
            return events
        expired = (pl.col("time").to_physical() < oldest).fill_null(False) & ~pl.col("kind").is_in(LASTING_KINDS)
        receipt.expired_lines = events.filter(expired)["line"].to_list()
        return events.filter(~expired)

    def _record_aliases(
        self, transaction: Transaction, events: pl.DataFrame, source: str, received: int, receipt: Receipt
    ) -> None:
        pairs = [
            (_qualified(source, alias), _qualified(source, to)) for alias, to in events["alias", "learner_id"].rows()
        ]
        distinct = list(dict.fromkeys(pairs))
        erased = erased_among(transaction, list({learner_id for pair in distinct for learner_id in pair}))
        # An id that turns out to be an erased person's is erased too.
        while newly := [
            (new, erased[old])
            for pair in distinct
            for old, new in (pair, pair[::-1])
            if old in erased and new not in erased
        ]:
            for learner_id, person in newly:
                erased |= dict.fromkeys(erase(transaction, learner_id, person)[0], person)
        revision = next_revision(transaction)
        contradictions, gainers = add_aliases(
            transaction, [pair for pair in distinct if pair[0] not in erased], revision, received
        )
        if gainers:
            viewings.mark_unsettled(transaction, gainers, revision)
            receipt.revisions.append(revision)
            void_cursors(transaction)
        refused = set(contradictions)
        receipt.blocked_lines += events.filter(pl.Series([alias in erased for alias, _ in pairs]))["line"].to_list()
        contradicting = events.filter(pl.Series([pair in refused for pair in pairs]))
        receipt.rejects += rejects_of(
            contradicting.with_columns(cause=pl.lit("this alias belongs to another learner already"))
        )

    def _record_rejects(
        self,
        transaction: Transaction,
        receipt: Receipt,
        locate: Locate | None,
        source: str,
        received: int,
        erased: dict[str, str],
    ) -> None:
        kept = []
        for reject in sorted(receipt.rejects):
            learner_id, alias = _qualified(source, reject.learner_id), _qualified(source, reject.alias)
            if learner_id in erased or alias in erased:
                receipt.blocked_lines.append(reject.line)
            else:
                kept.append(reject._replace(learner_id=learner_id, alias=alias))
        receipt.rejects = kept
        if kept and locate:
            store_rejects(transaction, kept, locate, source, received)


def stamp_missing_times(events: pl.DataFrame, millis: pl.Expr | int) -> pl.DataFrame:
    """For live routes, where an event without a time happened when it was sent."""
    sent = (pl.lit(millis) if isinstance(millis, int) else millis).cast(pl.Int64).cast(TIME)
    return events.with_columns(column(events, "time").fill_null(sent))


def _qualified(source: str, learner_id: str) -> str:
    return f"{source}:{learner_id}" if source and learner_id else learner_id


def _has_aliases(transaction: Transaction) -> bool:
    return bool(transaction.value("SELECT 1 FROM aliases LIMIT 1"))


def _with_identities(events: pl.DataFrame) -> pl.DataFrame:
    if events.is_empty():
        return events
    timed, untimed = events.filter(~is_untimed(events)), events.filter(is_untimed(events))
    parts = [(timed, identities), (untimed, untimed_identities)]
    return pl.concat([rows.with_columns(identify(rows)) for rows, identify in parts if rows.height])


def _count(receipt: Receipt, decoded: Decoded) -> None:
    _EVENTS.labels("recorded").inc(receipt.recorded)
    _EVENTS.labels("rejected").inc(len(receipt.rejects))
    _EVENTS.labels("blocked").inc(len(receipt.blocked_lines))
    _EVENTS.labels("ignored").inc(len(receipt.expired_lines) + decoded.ignored.total())

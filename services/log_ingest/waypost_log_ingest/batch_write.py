"""The part of recording that needs the writers' turn: whose each row is, and whether it may be kept."""

import polars as pl

from waypost_log_ingest.aliases import add_aliases, stored_ids
from waypost_log_ingest.dead_letters import Locate, store_rejects
from waypost_log_ingest.erasure import erase_newly_linked, erased_among
from waypost_log_ingest.event_store import Untimed, make_room_for_untimed, store_events
from waypost_log_ingest.formats.ids import NAME_PREFIX
from waypost_log_ingest.identity import is_untimed
from waypost_log_ingest.playback import store as viewings
from waypost_log_ingest.receipt import Receipt
from waypost_log_ingest.revisions import next_revision, void_cursors
from waypost_log_ingest.validation import rejects_of
from waypost_storage.database import Transaction

# An alias that a decoder drew from a user name. A name may pass to someone else, so it never fails or blocks an event.
IS_INFERRED = pl.col("alias").str.starts_with(NAME_PREFIX)


class BatchWrite:
    """Takes learner ids as the sender wrote them, and notes what happens on the receipt."""

    def __init__(self, transaction: Transaction, source: str, received: int, receipt: Receipt) -> None:
        self._transaction = transaction
        self._source = source
        self._prefix = f"{source}:" if source else ""
        self._received = received
        self._receipt = receipt

    def aliases(self, events: pl.DataFrame) -> None:
        rows = events.select(
            self._prefix + pl.col("alias"), to=self._prefix + pl.col("learner_id"), inferred=IS_INFERRED
        )
        pairs = list(zip(rows[:, 0].to_list(), rows["to"].to_list(), strict=True))
        stated = {pair for pair, inferred in zip(pairs, rows["inferred"], strict=True) if not inferred}
        blocked = erase_newly_linked(self._transaction, set(pairs), stated)
        allowed = [pair for pair in dict.fromkeys(pairs) if pair not in blocked]
        revision = next_revision(self._transaction)
        refused, gainers = add_aliases(self._transaction, allowed, revision, self._received)
        if gainers:
            viewings.mark_unsettled(self._transaction, gainers, revision)
            self._receipt.revisions.append(revision)
            void_cursors(self._transaction)

        def stated_among(chosen: set[tuple[str, str]]) -> pl.DataFrame:
            return events.filter(pl.Series([pair in chosen and pair in stated for pair in pairs]))

        if blocked:
            self._receipt.blocked_lines += stated_among(blocked)["line"].to_list()
        if refused:
            cause = pl.lit("this alias belongs to another learner already")
            self._receipt.rejects += rejects_of(stated_among(refused).with_columns(cause=cause))

    def viewings(self, joined: pl.DataFrame, signals: pl.DataFrame) -> None:
        revision = next_revision(self._transaction)
        viewings.append(self._transaction, self._attributed(joined, signals), revision)
        self._receipt.revisions.append(revision)

    def events(self, events: pl.DataFrame, untimed: Untimed) -> None:
        rows = self._attributed(events, events).with_columns(received=self._received)
        if make_room_for_untimed(self._transaction, rows.filter(is_untimed(rows)), untimed):
            void_cursors(self._transaction)
        store_events(self._transaction, rows, next_revision(self._transaction))

    def rejects(self, locate: Locate | None) -> None:
        def qualified(learner_id: str) -> str:
            return learner_id and self._prefix + learner_id

        rejects = [
            reject._replace(learner_id=qualified(reject.learner_id), alias=qualified(reject.alias))
            for reject in sorted(self._receipt.rejects)
        ]
        erased = erased_among(self._transaction, {name for each in rejects for name in (each.learner_id, each.alias)})
        self._receipt.rejects = []
        for reject in rejects:
            if reject.learner_id in erased or reject.alias in erased:
                self._receipt.blocked_lines.append(reject.line)
            else:
                self._receipt.rejects.append(reject)
        if locate and self._receipt.rejects:
            store_rejects(self._transaction, self._receipt.rejects, locate, self._source, self._received)

    def _attributed(self, rows: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        """The rows under the ids that hold their learners' data, without those of erased learners."""
        learner_id = pl.lit(self._prefix) + pl.col("learner_id")
        learner_ids = rows.select(learner_id.unique()).to_series().to_list()
        if erased := list(erased_among(self._transaction, learner_ids)):
            self._receipt.blocked_lines += events.filter(learner_id.is_in(erased))["line"].to_list()
            rows = rows.remove(learner_id.is_in(erased))
        for column in {"course_id", "video_id", "question_id"}.intersection(rows.columns):
            self._receipt.content_ids[column].update(rows[column].unique().drop_nulls().to_list())
        if holders := stored_ids(self._transaction, learner_ids):
            return rows.with_columns(learner_id=learner_id.replace(holders), moved=learner_id.is_in(list(holders)))
        return rows.with_columns(learner_id=learner_id, moved=False)

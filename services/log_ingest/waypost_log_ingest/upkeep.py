"""Housekeeping that no reader waits for: settling viewings, and deleting what has expired."""

import json
import logging
import threading
import time
from collections.abc import Callable

import grpc

from waypost_log_ingest.events import LASTING_KINDS, now_millis
from waypost_log_ingest.playback.store import settle
from waypost_log_ingest.revisions import void_cursors
from waypost_log_ingest.settings import LogIngestSettings
from waypost_storage.database import Database

_log = logging.getLogger(__name__)

# Each step holds the writers' turn, so steps are kept short.
_STEP_SECONDS = 0.05
_ROWS_A_STEP = 50_000
_SWEEP_EVERY_MILLIS = 3_600_000


class Upkeep:
    def __init__(self, database: Database, settings: LogIngestSettings) -> None:
        self._database = database
        self._settings = settings

    def run(self, stopping: threading.Event) -> None:
        """A server's background job. It rests as long as it works, to leave room for live events."""
        while not stopping.wait(self._settings.settle_seconds):
            try:
                self.settle(rest=stopping.wait)
                self.sweep()
            except grpc.RpcError as error:
                _log.warning("upkeep is postponed", extra={"cause": error.details()})

    def settle(self, revisions: list[int] | None = None, rest: Callable[[float], bool] | None = None) -> None:
        """Settles what those revisions wrote, or everything. `rest` waits between steps, and returns True to stop."""
        learner_ids: set[str] = set()
        with self._database.reading() as transaction:
            if revisions is None:
                revisions = [revision for (revision,) in transaction.rows("SELECT revision FROM unsettled")]
            for revision in revisions:
                listed = transaction.value("SELECT learner_ids FROM unsettled WHERE revision = :it", it=revision)
                learner_ids.update(json.loads(listed or "[]"))
        waiting, step = sorted(learner_ids), 50
        step_seconds = _STEP_SECONDS if rest else 5 * _STEP_SECONDS
        while waiting:
            with self._database.writing() as transaction:
                started = time.perf_counter()
                settle(transaction, waiting[-step:], self._settings.join_rules)
                took = time.perf_counter() - started
            del waiting[-step:]
            step = min(2 * step, 20_000, 1 + int(step * step_seconds / took))
            if rest and rest(took):
                return
        if revisions:
            with self._database.writing() as transaction:
                transaction.change("DELETE FROM unsettled WHERE revision = ANY(:revisions)", revisions=revisions)

    def sweep(self) -> None:
        """Deletes what has expired, unless some process did so within the hour."""
        now = now_millis()
        with self._database.writing() as transaction:
            due = now - _SWEEP_EVERY_MILLIS
            if not transaction.change("UPDATE log_state SET swept = :now WHERE swept <= :due", now=now, due=due):
                return
        self._delete("dead_letters", "received < :oldest", self._settings.oldest_dead_letter(now))
        oldest = self._settings.oldest_kept(now)
        if oldest is None:
            return
        # The receive time also counts, or an event from a wrong clock could stay for ever.
        self._delete("viewings", '"end" < :oldest OR received < :oldest', oldest)
        self._delete("events", f"kind NOT IN {LASTING_KINDS} AND (time < :oldest OR received < :oldest)", oldest)
        self._delete("events", f"received < :oldest AND {_nothing_recent('events')}", oldest)
        with self._database.writing() as transaction:
            transaction.change(
                f"DELETE FROM aliases WHERE received < :oldest AND {_nothing_recent('aliases')}", oldest=oldest
            )

    def _delete(self, table: str, condition: str, oldest: int) -> None:
        last = 0
        while True:
            with self._database.reading() as transaction:
                sql = f"SELECT id FROM {table} WHERE id > :last AND ({condition}) ORDER BY id LIMIT {_ROWS_A_STEP}"
                ids = [row_id for (row_id,) in transaction.rows(sql, last=last, oldest=oldest)]
            if not ids:
                return
            with self._database.writing() as transaction:
                transaction.change(
                    f"DELETE FROM {table} WHERE id = ANY(:ids) AND ({condition})", ids=ids, oldest=oldest
                )
                if table != "dead_letters":
                    void_cursors(transaction)
            last = ids[-1]


def _nothing_recent(table: str) -> str:
    return (
        f"NOT EXISTS (SELECT 1 FROM viewings WHERE viewings.learner_id = {table}.learner_id) AND NOT EXISTS"
        f" (SELECT 1 FROM events AS other WHERE other.learner_id = {table}.learner_id AND other.received >= :oldest)"
    )

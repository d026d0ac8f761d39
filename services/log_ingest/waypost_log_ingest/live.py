"""Events sent in a call, where each one gets an answer, and dead letters tried again."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import polars as pl

from waypost_log_ingest.dead_letters import read_dead_letters
from waypost_log_ingest.events import Decoded, column, now_millis
from waypost_log_ingest.formats.documents import decode_documents
from waypost_log_ingest.identity import RepeatCounter
from waypost_log_ingest.recorder import Recorder, stamp_missing_times
from waypost_storage.database import Database


def record_call(recorder: Recorder, decoded: Decoded, size: int, source: str) -> list[tuple[str, str]]:
    """The disposition and its cause for each of the call's `size` records."""
    receipt = recorder.record(_stamped(decoded, now_millis()), lambda line: ("grpc", line), source)
    answers = [("ignored", "Waypost has no use for this type of event")] * size
    for line in decoded.events["line"].to_list():
        answers[line] = ("recorded", "")
    for line in receipt.expired_lines:
        answers[line] = ("ignored", "it is older than the retention period")
    for line in receipt.blocked_lines:
        answers[line] = ("blocked", "")
    for reject in receipt.rejects:
        answers[reject.line] = ("rejected", reject.cause)
    return answers


def replay_dead_letters(database: Database, recorder: Recorder, ids: Sequence[int]) -> tuple[int, int]:
    """Returns how many were accepted, and how many are still rejected."""
    with database.reading() as transaction:
        letters = read_dead_letters(transaction, "id = ANY(:ids) ORDER BY source, id", ids=list(ids))
    accepted = []
    for source, group in groupby((letter for letter in letters if letter.payload), attrgetter("source")):
        batch = list(group)
        decoded = decode_documents([letter.payload.encode() for letter in batch])
        first_received = pl.lit(pl.Series([letter.received for letter in batch])).gather(pl.col("line"))
        decoded.events = stamp_missing_times(decoded.events, first_received)
        failed = {reject.line for reject in recorder.record(decoded, None, source).rejects}
        accepted += [letter.id for line, letter in enumerate(batch) if line not in failed]
    with database.writing() as transaction:
        transaction.change("DELETE FROM dead_letters WHERE id = ANY(:ids)", ids=accepted)
    return len(accepted), len(letters) - len(accepted)


def _stamped(decoded: Decoded, now: int) -> Decoded:
    """Events without a time all get the same one, so identical ones among them are counted as in a file."""
    events = decoded.events
    if "time" in events.columns and not events["time"].has_nulls():
        return decoded
    untimed = column(events, "time").is_null()
    stamped = RepeatCounter().label(stamp_missing_times(events.filter(untimed), now))
    return Decoded(pl.concat([events.filter(~untimed), stamped], how="diagonal"), decoded.rejects, decoded.ignored)

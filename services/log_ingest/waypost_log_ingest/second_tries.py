"""Dead letters, tried again."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter

import polars as pl

from waypost_log_ingest.dead_letters import read_dead_letters
from waypost_log_ingest.formats.documents import decode_documents
from waypost_log_ingest.recorder import Recorder, stamp_missing_times
from waypost_storage.database import Database


def replay_dead_letters(
    database: Database, recorder: Recorder, ids: Sequence[int], corrections: Mapping[int, str]
) -> tuple[int, int]:
    """Returns how many were accepted, and how many are still rejected."""
    with database.reading() as transaction:
        letters = read_dead_letters(transaction, "id = ANY(:ids) ORDER BY source, id", ids=[*ids, *corrections])
    letters = [letter._replace(payload=corrections.get(letter.id, letter.payload)) for letter in letters]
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

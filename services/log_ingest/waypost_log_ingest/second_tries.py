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
) -> tuple[int, dict[int, str]]:
    """Returns how many were accepted, and the cause for each of the others."""
    causes = dict.fromkeys([*ids, *corrections], "there is no such dead letter")
    with database.reading() as transaction:
        letters = read_dead_letters(transaction, "id = ANY(:ids) ORDER BY source, id", ids=list(causes))
    causes |= {letter.id: letter.cause for letter in letters}
    letters = [letter._replace(payload=corrections.get(letter.id, letter.payload)) for letter in letters]
    accepted = []
    for source, group in groupby((letter for letter in letters if letter.payload), attrgetter("source")):
        batch = list(group)
        decoded = decode_documents([letter.payload.encode() for letter in batch])
        first_received = pl.lit(pl.Series([letter.received for letter in batch])).gather(pl.col("line"))
        decoded.events = stamp_missing_times(decoded.events, first_received)
        with_events = set(decoded.events["line"].to_list())
        failed = dict.fromkeys(set(range(len(batch))) - with_events, "Waypost has no use for this type of event")
        failed |= {reject.line: reject.cause for reject in recorder.record(decoded, None, source).rejects}
        causes |= {batch[line].id: cause for line, cause in failed.items()}
        accepted += [letter.id for line, letter in enumerate(batch) if line not in failed]
    with database.writing() as transaction:
        transaction.change("DELETE FROM dead_letters WHERE id = ANY(:ids)", ids=accepted)
    return len(accepted), {letter_id: causes[letter_id] for letter_id in causes.keys() - accepted}

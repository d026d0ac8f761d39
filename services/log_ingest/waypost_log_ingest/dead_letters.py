"""Rejected records, kept with their causes until they are replayed or expire."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import polars as pl
from xxhash import xxh3_128_hexdigest

from waypost_log_ingest.events import Reject
from waypost_log_ingest.validation import MAX_ID_BYTES, without_addresses
from waypost_storage.database import Transaction

# Turns a batch's line into the origin and line that a person would look at.
Locate = Callable[[int], tuple[str, int]]

MAX_PAYLOAD_CHARACTERS = 65_536
_PAGE_LETTERS = 500
_PAGE_CHARACTERS = 750_000


class DeadLetter(NamedTuple):
    id: int
    origin: str
    line: int
    cause: str
    payload: str
    learner_id: str
    source: str
    received: int


def store_rejects(
    transaction: Transaction, rejects: Sequence[Reject], locate: Locate, source: str, received: int
) -> None:
    """The rejects' ids already carry their source. Storing one again changes nothing."""
    rows = {}
    for line, cause, payload, learner_id, alias in rejects:
        origin, place = locate(line)
        kept = payload if len(payload) <= MAX_PAYLOAD_CHARACTERS else ""
        identity = xxh3_128_hexdigest(ascii((origin, place, source, cause, payload)).encode())
        rows[identity] = (identity, place, origin, cause[:1000], kept, _indexable(learner_id), _indexable(alias))
    frame = pl.DataFrame(
        list(rows.values()), ["identity", "line", "origin", "cause", "payload", "learner_id", "alias"], orient="row"
    ).with_columns(pl.col(pl.String).str.replace_all("\0", "", literal=True), source=pl.lit(source), received=received)
    transaction.upsert("dead_letters", frame.with_columns(without_addresses(pl.col("cause"))), "DO NOTHING")


def _indexable(learner_id: str) -> str:
    """An id may be rejected for its length, and PostgreSQL cannot index a long one."""
    return learner_id.encode()[: 2 * MAX_ID_BYTES].decode(errors="ignore")


def read_dead_letters(transaction: Transaction, condition: str, **parameters: object) -> list[DeadLetter]:
    sql = f"SELECT {', '.join(DeadLetter._fields)} FROM dead_letters WHERE {condition}"
    return list(map(DeadLetter._make, transaction.rows(sql, **parameters)))


def count_dead_letters(transaction: Transaction, since: int) -> int:
    return int(transaction.rows("SELECT count(*) FROM dead_letters WHERE received >= :since", since=since)[0][0])


def page_of_dead_letters(transaction: Transaction, after_id: int, since: int) -> list[DeadLetter]:
    letters = read_dead_letters(
        transaction,
        f"id > :after AND received >= :since ORDER BY id LIMIT {_PAGE_LETTERS}",
        after=after_id,
        since=since,
    )
    sizes = accumulate(len(letter.payload) + len(letter.cause) for letter in letters)
    return [letter for letter, size in zip(letters, sizes, strict=True) if size <= _PAGE_CHARACTERS]

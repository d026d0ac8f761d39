"""Erasing a person, and keeping them erased."""

import hashlib
import hmac
import secrets
from collections.abc import Collection, Iterable

import polars as pl

from waypost_log_ingest.aliases import ids_of_person, stored_ids
from waypost_log_ingest.playback.store import forget_unsettled
from waypost_log_ingest.revisions import void_cursors
from waypost_storage.database import Transaction

REMAINS = (
    "Kafka keeps the learner's records until each topic's retention ends. Waypost drops them if it reads them again.",
    "Backups, database logs and exported files from before now still hold the data. Erase again after a restore.",
    "PostgreSQL keeps deleted rows on disk, out of reach of queries, until vacuum reuses their space.",
    "Models keep what they learned from all learners together, with no id, until they are trained again.",
    "A running server may hold a void copy of their history in memory until its cache expires. It is never used.",
    "A keyed hash of each id stays, to block it. `waypost erase --lift` removes it.",
)


def keyed_hashes(transaction: Transaction, purpose: str, learner_ids: Iterable[str]) -> list[str]:
    key = hmac.digest(transaction.value("SELECT secret FROM log_state"), purpose.encode(), "sha256")
    return [hashlib.blake2s(learner_id.encode(), key=key, digest_size=16).hexdigest() for learner_id in learner_ids]


def erased_among(transaction: Transaction, learner_ids: Collection[str]) -> dict[str, str]:
    """The ids that are blocked, each with the token that its person's other ids share."""
    if not transaction.value("SELECT 1 FROM erasures LIMIT 1"):
        return {}
    by_hash = dict(zip(keyed_hashes(transaction, "erasure", learner_ids), learner_ids, strict=True))
    rows = transaction.rows("SELECT id_hash, person FROM erasures WHERE id_hash = ANY(:hashes)", hashes=list(by_hash))
    return {by_hash[id_hash]: person for id_hash, person in rows}


def erase(transaction: Transaction, learner_id: str, person: str | None = None) -> tuple[list[str], dict[str, int]]:
    """Returns the person's ids, and how many rows were deleted from each table."""
    ids = ids_of_person(transaction, learner_id)
    deleted = {
        table: transaction.change(f"DELETE FROM {table} WHERE learner_id = ANY(:ids)", ids=ids)
        for table in ("viewings", "events", "aliases", "dead_letters")
    }
    deleted["dead_letters"] += transaction.change("DELETE FROM dead_letters WHERE alias = ANY(:ids)", ids=ids)
    forget_unsettled(transaction, ids)
    hashes = pl.DataFrame(
        {"id_hash": keyed_hashes(transaction, "erasure", ids), "person": person or secrets.token_hex(16)}
    )
    transaction.upsert("erasures", hashes, "DO NOTHING")
    void_cursors(transaction)
    return ids, deleted


def erase_newly_linked(
    transaction: Transaction, aliases: set[tuple[str, str]], stated: set[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Takes (alias, learner_id) pairs, and erases ids that they show to be an erased person's.

    An erasure passes from an alias to its learner only through the `stated` pairs.
    Returns the pairs that name an erased id.
    """
    erased = erased_among(transaction, {learner_id for pair in aliases for learner_id in pair})
    if not erased:
        return set()
    taken = stored_ids(transaction, [alias for alias, _ in aliases])  # A claim on someone else's alias proves nothing.
    links = [(learner_id, alias) for alias, learner_id in aliases if alias not in taken]
    links += [pair for pair in stated if pair[0] not in taken]
    while linked := {new: erased[old] for old, new in links if old in erased and new not in erased}:
        for learner_id, person in linked.items():
            erased |= dict.fromkeys(erase(transaction, learner_id, person)[0], person)
    return {pair for pair in aliases if pair[0] in erased or pair[1] in erased}


def lift(transaction: Transaction, learner_id: str) -> bool:
    """Unblocks all of the person's ids."""
    person = erased_among(transaction, [learner_id]).get(learner_id)
    return person is not None and transaction.change("DELETE FROM erasures WHERE person = :person", person=person) > 0

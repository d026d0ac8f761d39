"""Several ids, one person. All of a person's data is kept under one of the ids."""

import polars as pl

from waypost_log_ingest.event_store import FIELDS, read_events, store_events
from waypost_log_ingest.events import KIND
from waypost_storage.database import Transaction


def stored_ids(transaction: Transaction, learner_ids: list[str]) -> dict[str, str]:
    """For those of the ids that are aliases, the id that holds their data."""
    if not transaction.value("SELECT 1 FROM aliases LIMIT 1"):
        return {}
    return dict(transaction.rows("SELECT alias, learner_id FROM aliases WHERE alias = ANY(:ids)", ids=learner_ids))


def ids_of_person(transaction: Transaction, learner_id: str) -> list[str]:
    """The id that holds the data, then its aliases."""
    stored_id = stored_ids(transaction, [learner_id]).get(learner_id, learner_id)
    aliases = transaction.rows("SELECT alias FROM aliases WHERE learner_id = :id ORDER BY alias", id=stored_id)
    return [stored_id, *(alias for (alias,) in aliases)]


def add_aliases(
    transaction: Transaction, pairs: list[tuple[str, str]], revision: int, received: int
) -> tuple[set[tuple[str, str]], list[str]]:
    """Takes (alias, learner_id) pairs. Returns those that contradict others, and the learners who gained data.

    Joining cannot be undone, so an alias that is claimed for a second person is refused.
    """
    known = stored_ids(transaction, list({learner_id for pair in pairs for learner_id in pair}))
    added: dict[str, str] = {}

    def holder(learner_id: str) -> str:
        learner_id = known.get(learner_id, learner_id)
        while learner_id in added:
            # Halving the path keeps a long chain of aliases from taking quadratic time.
            added[learner_id] = added.get(added[learner_id], added[learner_id])
            learner_id = added[learner_id]
        return learner_id

    for alias, learner_id in pairs:
        if alias not in known and alias not in added and holder(learner_id) != alias:
            added[alias] = holder(learner_id)
    contradictions = {(alias, learner_id) for alias, learner_id in pairs if holder(alias) != holder(learner_id)}
    holders = {alias: holder(alias) for alias in list(added)}
    if not holders:
        return contradictions, []

    new_aliases = list(holders)
    chained = transaction.rows("SELECT DISTINCT learner_id FROM aliases WHERE learner_id = ANY(:ids)", ids=new_aliases)
    for (alias,) in chained:
        transaction.change(
            "UPDATE aliases SET learner_id = :new WHERE learner_id = :old", new=holders[alias], old=alias
        )
    transaction.insert(
        "aliases", pl.DataFrame({"alias": new_aliases, "learner_id": holders.values(), "received": received})
    )
    return contradictions, _move_data(transaction, holders, revision)


def _move_data(transaction: Transaction, holders: dict[str, str], revision: int) -> list[str]:
    aliases, theirs = list(holders), "learner_id = ANY(:ids)"
    gainers = {
        alias for (alias,) in transaction.rows(f"SELECT DISTINCT learner_id FROM viewings WHERE {theirs}", ids=aliases)
    }
    transaction.change(
        "UPDATE viewings SET moved = true,"
        f" learner_id = (SELECT learner_id FROM aliases WHERE alias = viewings.learner_id) WHERE {theirs}",
        ids=aliases,
    )
    events = read_events(transaction, ("kind", "identity", *FIELDS), theirs, ids=aliases).sort("id")
    if events.height:
        gainers.update(events["learner_id"])
        transaction.change(f"DELETE FROM events WHERE {theirs}", ids=aliases)
        store_events(
            transaction, events.with_columns(pl.col("learner_id").replace(holders), pl.col("kind").cast(KIND)), revision
        )
    return list({holders[alias] for alias in gainers})

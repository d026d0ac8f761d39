"""Writers take turns and number their transactions, so a reader's cursor is just the last number it saw."""

from waypost_storage.database import Transaction


def current_revision(transaction: Transaction) -> int:
    revision: int = transaction.value("SELECT revision FROM log_state")
    return revision


def next_revision(transaction: Transaction) -> int:
    revision: int = transaction.value("UPDATE log_state SET revision = revision + 1 RETURNING revision")
    return revision


def void_cursors(transaction: Transaction) -> None:
    """After rows were deleted or moved, every reader starts afresh."""
    transaction.change("UPDATE log_state SET revision = revision + 1, reset_revision = revision + 1")

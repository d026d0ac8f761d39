"""Frames on the wire."""

from collections.abc import Iterator

import polars as pl

from waypost_log_ingest.events import SCHEMA
from waypost_runtime.errors import invalid_argument


def to_messages(rows: pl.DataFrame, max_bytes: int, portable: bool = True) -> Iterator[bytes]:
    """At least one Arrow IPC stream, each of at most `max_bytes` unless it holds a single row."""
    # Readers in other languages may lack the newest Arrow types.
    level = pl.CompatLevel.oldest() if portable else pl.CompatLevel.newest()
    parts = 1 + int(1.5 * rows.estimated_size() / max_bytes)
    for part in rows.iter_slices(-(-rows.height // parts)) if rows.height else [rows]:
        message = part.write_ipc_stream(None, compat_level=level).getvalue()
        if len(message) <= max_bytes or part.height == 1:
            yield message
        else:
            for half in part.iter_slices(-(-part.height // 2)):
                yield from to_messages(half, max_bytes, portable)


def events_from_message(message: bytes) -> pl.DataFrame:
    try:
        events = pl.read_ipc_stream(message)
        events = events.select(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items() if name in events.columns)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise invalid_argument(f"`arrow` is not an Arrow stream of events: {cause}") from None
    if "line" not in events.columns or "kind" not in events.columns or events["line"].has_nulls():
        raise invalid_argument("`arrow` needs the columns line and kind")
    return events

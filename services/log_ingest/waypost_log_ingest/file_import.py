"""One file's events, arriving in parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from waypost_log_ingest.event_store import Untimed
from waypost_log_ingest.events import Decoded, Reject
from waypost_log_ingest.identity import RepeatCounter, is_untimed
from waypost_log_ingest.read_ahead import read_ahead
from waypost_log_ingest.recorder import Recorder
from waypost_runtime.errors import check_limit

MAX_UNTIMED_ROWS = 50_000_000
LISTED_REJECTS = 1000
# Large batches cut few viewings in two; the limit on bytes bounds memory where rows carry text.
_BATCH_ROWS = 2_000_000
_BATCH_BYTES = 256 * 2**20
_BATCH_REJECTS = 50_000


@dataclass
class ImportTotals:
    recorded: int = 0
    rejected: int = 0
    blocked: int = 0
    expired: int = 0
    first_rejects: list[Reject] = field(default_factory=list)
    content_ids: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    revisions: list[int] = field(default_factory=list)


def import_file(recorder: Recorder, parts: Iterable[Decoded], file: str, source: str, untimed: Untimed) -> ImportTotals:
    """Timed events are committed batch by batch. Rows that rely on their order are committed together at the end."""
    totals = ImportTotals()
    for batch in read_ahead(_batches(parts)):
        receipt = recorder.record(batch, lambda line: (file, line), source, untimed)
        totals.recorded += receipt.recorded
        totals.rejected += len(receipt.rejects)
        totals.blocked += len(receipt.blocked_lines)
        totals.expired += len(receipt.expired_lines)
        totals.first_rejects = sorted(totals.first_rejects + receipt.rejects)[:LISTED_REJECTS]
        for column, ids in receipt.content_ids.items():
            totals.content_ids[column] |= ids
        totals.revisions += receipt.revisions
    return totals


def _batches(parts: Iterable[Decoded]) -> Iterator[Decoded]:
    repeats = RepeatCounter()
    untimed: list[Decoded] = []
    waiting: list[Decoded] = []
    rows = size = rejects = untimed_rows = 0
    for part in parts:
        events = part.events
        if "time" not in events.columns or events["time"].has_nulls():
            untimed.append(Decoded(events.filter(is_untimed(events))))
            untimed_rows += untimed[-1].events.height
            check_limit(untimed_rows, MAX_UNTIMED_ROWS, "rows without a time in one file")
            events = events.filter(~is_untimed(events))
        waiting.append(Decoded(repeats.label(events), part.rejects))
        rows, size, rejects = rows + events.height, size + int(events.estimated_size()), rejects + len(part.rejects)
        if rows >= _BATCH_ROWS or size >= _BATCH_BYTES or rejects >= _BATCH_REJECTS:
            yield Decoded.merge(waiting)
            waiting, rows, size, rejects = [], 0, 0, 0
    if waiting or untimed:
        yield Decoded.merge(waiting + untimed)

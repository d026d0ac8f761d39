"""Feeds a topic from a file, so that the consumer stores what an import would."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from waypost.producer import EventProducer
from waypost_log_ingest.events import TIME, Decoded, Reject, column
from waypost_log_ingest.file_import import LISTED_REJECTS
from waypost_log_ingest.identity import RepeatCounter
from waypost_log_ingest.messages import event_messages
from waypost_log_ingest.validation import validate

_UNTIMED = "it has no time, and Kafka would give it today's; use `waypost import`"


@dataclass
class ReplayTotals:
    sent: int = 0
    ignored: int = 0
    rejected: int = 0
    first_rejects: list[Reject] = field(default_factory=list)


def replay(parts: Iterable[Decoded], producer: EventProducer) -> ReplayTotals:
    totals, repeats = ReplayTotals(), RepeatCounter()
    for part in parts:
        events, invalid = validate(repeats.label(part.events))
        untimed = column(events, "time").is_null() & (pl.col("kind") != "alias")
        rejects = [*part.rejects, *invalid, *(Reject(line, _UNTIMED) for line in events.filter(untimed)["line"])]
        events = events.filter(~untimed)
        producer.send_many(event_messages(events.drop("line").with_columns(pl.col(TIME).to_physical())))
        totals.sent += events.height
        totals.ignored += part.ignored.total()
        totals.rejected += len(rejects)
        totals.first_rejects = sorted(totals.first_rejects + rejects)[:LISTED_REJECTS]
    return totals

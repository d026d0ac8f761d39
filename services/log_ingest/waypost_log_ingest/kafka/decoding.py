"""Turns records into events whose `line` is their record's place."""

import codecs
import logging
import traceback

import numpy as np
import polars as pl

from waypost_log_ingest.events import Decoded, Reject, column
from waypost_log_ingest.formats.documents import decode_numbered
from waypost_log_ingest.formats.protobuf import BATCH_TAG, decode_batches, decode_serialized
from waypost_log_ingest.identity import RepeatCounter
from waypost_log_ingest.kafka.records import Chunk, Records
from waypost_log_ingest.recorder import stamp_missing_times
from waypost_log_ingest.validation import rejects_of, without_addresses

_log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 8 * 2**20
# A panic in Polars is no Exception.
FAULTS = (Exception, pl.exceptions.PanicException)

# No field of Event or EventBatch has a tag that starts with one of these bytes.
_STARTS_JSON = np.isin(np.arange(256), list(b"{[ \t\r\n" + codecs.BOM_UTF8[:1]))


def decode_chunk(chunk: Chunk) -> Decoded:
    """Never fails: whatever cannot be decoded becomes a reject."""
    decoded = _decode_or_halve(chunk.records) if len(chunk.records) else Decoded()
    decoded.rejects += [Reject(place, cause) for place, cause in chunk.unreadable.items()]
    return decoded


def report_fault(doing: str, fault: BaseException) -> str:
    """Logs a fault that one record brings about, and returns a cause. Its message might quote the record."""
    cause = f"{doing} it failed with {type(fault).__name__}"
    _log.error("a record was set aside", extra={"cause": cause, "stack": traceback.format_tb(fault.__traceback__)})
    return cause


def replayable_rejects(events: pl.DataFrame, cause: str) -> list[Reject]:
    """For events that have not been through validation."""
    text = without_addresses(column(events, "text"))
    return rejects_of(events.with_columns(column(events, "learner_id"), text=text, cause=pl.lit(cause)))


def _decode_or_halve(records: Records) -> Decoded:
    try:
        return _decode(records)
    except FAULTS as fault:
        if len(records) == 1:
            return Decoded(rejects=[Reject(int(records.places[0]), report_fault("decoding", fault))])
    half = len(records) // 2
    return Decoded.merge([_decode_or_halve(records[:half]), _decode_or_halve(records[half:])])


def _decode(records: Records) -> Decoded:
    sizes = records.ends - records.starts
    first = np.frombuffer(records.data, np.uint8).take(records.starts, mode="clip")
    usable = (sizes > 0) & (sizes <= MAX_RECORD_BYTES)
    is_json, is_batch = _STARTS_JSON[first], first == BATCH_TAG[0]
    decoders = ((is_json, _decode_json), (is_batch, decode_batches), (~is_json & ~is_batch, decode_serialized))
    parts = [
        decode(records.data, records.starts[rows], records.ends[rows], rows)
        for chosen, decode in decoders
        if len(rows := np.flatnonzero(chosen & usable))
    ]
    decoded = parts[0] if len(parts) == 1 else Decoded.merge(parts)
    events, rejects = decoded.events, decoded.rejects
    for row in np.flatnonzero(~usable).tolist():
        rejects.append(Reject(row, f"it is over {MAX_RECORD_BYTES:,} bytes" if sizes[row] else "it has no value"))
    if events.height:
        if not events["line"].is_sorted():
            events = events.sort("line", maintain_order=True)
        if "time" not in events.columns or events["time"].has_nulls():
            events = _stamped(events, pl.Series(records.timestamps), rejects)
        events = events.with_columns(line=pl.Series(records.places).gather(events["line"]))
    rejects = [reject._replace(line=int(records.places[reject.line])) for reject in rejects]
    return Decoded(events, rejects, decoded.ignored)


def _decode_json(data: bytes, starts: np.ndarray, ends: np.ndarray, rows: np.ndarray) -> Decoded:
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    documents = (data[start:end].removeprefix(codecs.BOM_UTF8) for start, end in spans)
    return decode_numbered(zip(rows.tolist(), documents, strict=True))


def _stamped(events: pl.DataFrame, timestamps: pl.Series, rejects: list[Reject]) -> pl.DataFrame:
    """An event without a time takes its record's, which is the same whenever the record is read."""
    events = events.with_columns(untimed=column(events, "time").is_null(), sent=timestamps.gather(events["line"]))
    timeless = pl.col("untimed") & (pl.col("sent") < 0)
    if (unusable := events.filter(timeless).drop("untimed", "sent")).height:
        rejects += replayable_rejects(unusable, "neither the event nor its record has a time")
    events = stamp_missing_times(events.filter(~timeless), pl.col("sent"))
    # Repeats are counted within one record, since which records are read together is a matter of chance.
    in_record = pl.concat_str("line", column(events, "learner_id"), separator=":")
    untimed = events.with_columns(learner_id=in_record, time=pl.when("untimed").then("time"))
    labelled = RepeatCounter().label(untimed)
    return events.drop("untimed", "sent").with_columns(labelled.with_columns(column(labelled, "event_id"))["event_id"])

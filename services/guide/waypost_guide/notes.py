"""What Waypost notes of a learner: flags, dismissals and exposures. They live in log_ingest, so erasure covers them."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

import grpc
import polars as pl

from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_ACTIVITY, Event
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_NOTES, ExportRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub

FLAG, DISMISSAL, EXPOSURE = "waypost:flag", "waypost:dismissal", "waypost:exposure"


def note(kind: str, learner_id: str, once: str, course_id: str = "", **facts: Any) -> Event:
    """Of notes with the same `once`, the first stands."""
    event = Event(kind=EVENT_KIND_ACTIVITY, activity=kind, learner_id=learner_id, course_id=course_id)
    event.event_id, event.text = f"{kind} {once}", json.dumps(facts, ensure_ascii=False)
    event.event_time.FromNanoseconds(time.time_ns())
    return event


def exported(channel: grpc.Channel, request: ExportRequest) -> Iterator[pl.DataFrame]:
    return (pl.read_ipc_stream(part.arrow) for part in LogIngestServiceStub(channel).Export(request))


def read_notes(channel: grpc.Channel, learner_ids: Sequence[str] = ()) -> pl.DataFrame:
    return pl.concat(exported(channel, ExportRequest(table=TABLE_NOTES, learner_ids=learner_ids, exclude_staff=True)))

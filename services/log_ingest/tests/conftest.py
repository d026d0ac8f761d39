import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from waypost.catalog.v1.catalog_pb2 import UpsertRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_catalog.service import build as catalog
from waypost_log_ingest.commands import EventImport
from waypost_log_ingest.service import build as log_ingest
from waypost_tables.options import ReadOptions


class Log:
    """The service as a caller sees it. Times are seconds after `origin`."""

    origin = datetime(2026, 3, 2, 9, tzinfo=UTC)

    def __init__(self, node, folder):
        self.node = node
        self.folder = folder
        self.stub = LogIngestServiceStub(node.channel)
        self.upkeep = node.service("log_ingest").servicer.upkeep

    def event(self, kind, at=None, learner_id="ann", **fields):
        time = None if at is None else self.origin + timedelta(seconds=at)
        return Event(kind=f"EVENT_KIND_{kind.upper()}", learner_id=learner_id, event_time=time, **fields)

    def signal(self, kind, at, position=None, video_id="v", **fields):
        return self.event(kind, at, position=position, video_id=video_id, **fields)

    def beats(self, start, positions, **fields):
        return [self.signal("heartbeat", start + 5 * step, at, **fields) for step, at in enumerate(positions)]

    def answer(self, at, question_id="q", correct=1, **fields):
        return self.event("answer", at, question_id=question_id, correct=correct, **fields)

    def record(self, *events, source=""):
        request = pb.RecordEventsRequest(
            events=[event for event in events if isinstance(event, Event)],
            documents=[e if isinstance(e, str) else json.dumps(e) for e in events if not isinstance(e, Event)],
            source=source,
        )
        self.results = self.stub.RecordEvents(request).results
        return [pb.Disposition.Name(r.disposition).removeprefix("DISPOSITION_").lower() for r in self.results]

    def import_text(self, text, untimed="refuse", name="events.csv"):
        (self.folder / name).write_text(text)
        return EventImport(self.node, ReadOptions(), "", untimed).file(self.folder / name)

    def history(self, learner_id="ann", cursor=""):
        return self.stub.GetHistory(pb.GetHistoryRequest(learner_id=learner_id, cursor=cursor))

    def sequence(self, learner_id="ann", cursor=""):
        return self.stub.GetWatchSequence(pb.GetWatchSequenceRequest(learner_id=learner_id, cursor=cursor))

    def table(self, name="viewings", **fields):
        parts = self.stub.Export(pb.ExportRequest(table=f"TABLE_{name.upper()}", **fields))
        return pl.concat([pl.read_ipc_stream(part.arrow) for part in parts]).drop("received", strict=False)

    def dead_letters(self):
        return list(self.stub.ListDeadLetters(pb.ListDeadLettersRequest()).dead_letters)

    def add_video(self, video_id="v", **fields):
        CatalogServiceStub(self.node.channel).Upsert(UpsertRequest(videos=[Video(video_id=video_id, **fields)]))


@pytest.fixture
def open_log(open_node, tmp_path, monkeypatch):
    def open_with(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"WAYPOST_LOG_INGEST_{name.upper()}", str(value))
        return Log(open_node(catalog=catalog, log_ingest=log_ingest), tmp_path)

    return open_with


@pytest.fixture
def log(open_log, database_url):
    """On each database."""
    return open_log(database_url=database_url)

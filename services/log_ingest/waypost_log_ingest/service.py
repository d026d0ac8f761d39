import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import grpc
from prometheus_client import REGISTRY

from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceServicer, add_LogIngestServiceServicer_to_server
from waypost_log_ingest import erasure
from waypost_log_ingest.arrow import events_from_message, to_messages
from waypost_log_ingest.calls import MAX_EVENTS, CallRecorder, size_of
from waypost_log_ingest.dead_letters import count_dead_letters, page_of_dead_letters
from waypost_log_ingest.event_store import Untimed
from waypost_log_ingest.events import Decoded, Reject, now_millis
from waypost_log_ingest.exports import Exports, Selection
from waypost_log_ingest.file_import import import_file
from waypost_log_ingest.history import Histories
from waypost_log_ingest.kafka.settings import KafkaSettings
from waypost_log_ingest.messages import event_messages, timestamp, viewing_messages
from waypost_log_ingest.recorder import Recorder
from waypost_log_ingest.revisions import current_revision
from waypost_log_ingest.second_tries import replay_dead_letters
from waypost_log_ingest.settings import LogIngestSettings
from waypost_log_ingest.unmatched import unmatched_ids, unmatched_videos
from waypost_log_ingest.upkeep import Upkeep
from waypost_runtime.errors import check_limit, invalid_argument
from waypost_runtime.methods import Service
from waypost_runtime.node import Node
from waypost_storage.database import Database

_MAX_UNMATCHED = 20_000
_RESPONSE_BYTES = 4_000_000  # Under gRPC clients' default limit.
_COUNTED, _LAG = "waypost_ingest_events_total", "waypost_kafka_lag"
_KIND_OF_TABLE = {
    pb.TABLE_VIEWINGS: "view",
    pb.TABLE_ANSWERS: "answer",
    pb.TABLE_ACTIVITY: "activity",
    pb.TABLE_NOTES: "activity",
    pb.TABLE_ENROLMENTS: "enrolment",
    pb.TABLE_OUTCOMES: "outcome",
}
_UNTIMED: dict[int, Untimed] = {
    pb.UNTIMED_POLICY_APPEND: Untimed("append"),
    pb.UNTIMED_POLICY_REPLACE: Untimed("replace"),
}

Context = grpc.ServicerContext


class LogIngestServicer(LogIngestServiceServicer):
    def __init__(self, database: Database, settings: LogIngestSettings, catalog: CatalogMirror) -> None:
        self.recorder = Recorder(database, settings)
        self.upkeep = Upkeep(database, settings)
        self._calls = CallRecorder(self.recorder)
        self._catalog = catalog
        self._database = database
        self._settings = settings
        self._histories = Histories(database, settings.join_rules, catalog)
        self._exports = Exports(database, settings.join_rules, catalog)

    def RecordEvents(self, request: pb.RecordEventsRequest, context: Context) -> pb.RecordEventsResponse:
        check_limit(size_of(request), MAX_EVENTS, "events")
        return pb.RecordEventsResponse(results=self._calls.record(request))

    def ImportEvents(self, requests: Iterator[pb.ImportEventsRequest], context: Context) -> pb.ImportEventsResponse:
        first = next(requests, pb.ImportEventsRequest())
        with self._database.reading() as transaction:
            revision = current_revision(transaction)
        untimed = _UNTIMED.get(first.untimed_policy, Untimed())
        if first.HasField("keep_after_revision"):
            untimed = untimed._replace(keep_after_revision=first.keep_after_revision)
        totals = import_file(
            self.recorder, map(_file_part, chain([first], requests)), first.file, first.source, untimed
        )
        self.upkeep.settle(totals.revisions)
        self.upkeep.sweep()  # Embedded use has no server to do it.
        return pb.ImportEventsResponse(
            revision=revision,
            recorded=totals.recorded,
            rejected=totals.rejected,
            blocked=totals.blocked,
            expired=totals.expired,
            rejects=[pb.DeadLetter(line=reject.line, cause=reject.cause) for reject in totals.first_rejects],
            unmatched=[
                pb.UnmatchedIds(column=column, count=len(ids), examples=ids[:3])
                for column, ids in unmatched_ids(self._catalog, totals.content_ids).items()
            ],
        )

    def GetHistory(self, request: pb.GetHistoryRequest, context: Context) -> pb.GetHistoryResponse:
        history = self._histories.history(request.learner_id, request.cursor)
        return pb.GetHistoryResponse(
            learner_id=history.learner_id,
            viewings=() if history.viewings is None else viewing_messages(history.viewings),
            events=event_messages(history.events),
            cursor=history.cursor,
            reset=history.reset,
        )

    def GetWatchSequence(self, request: pb.GetWatchSequenceRequest, context: Context) -> pb.GetWatchSequenceResponse:
        sequence, cursor = self._histories.watch_sequence(request.learner_id, request.cursor)
        starts, video_ids = zip(*sequence, strict=True) if sequence else ((), ())
        return pb.GetWatchSequenceResponse(
            video_ids=video_ids, start_millis=starts, cursor=cursor, reset=sequence is not None
        )

    def GetRevision(self, request: pb.GetRevisionRequest, context: Context) -> pb.GetRevisionResponse:
        revision, reset_revision, learner_id, theirs = self._histories.revisions(request.learner_id)
        return pb.GetRevisionResponse(
            revision=revision, reset_revision=reset_revision, learner_id=learner_id, learner_revision=theirs
        )

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        samples = [
            sample for metric in REGISTRY.restricted_registry([_COUNTED, _LAG]).collect() for sample in metric.samples
        ]
        events = {each.labels["disposition"]: int(each.value) for each in samples if each.name == _COUNTED}
        lags = [int(each.value) for each in samples if each.name == _LAG]
        with self._database.reading() as transaction:
            held = count_dead_letters(transaction, self._settings.oldest_dead_letter(now_millis()))
        return pb.GetStatusResponse(
            recorded=events.get("recorded", 0),
            rejected=events.get("rejected", 0),
            kafka_lag=sum(lags) if lags else None,
            dead_letters=held,
        )

    def Export(self, request: pb.ExportRequest, context: Context) -> Iterator[pb.ExportResponse]:
        if request.table not in _KIND_OF_TABLE:
            raise invalid_argument("table is missing")
        selection = Selection(
            kind=_KIND_OF_TABLE[request.table],
            course_id=request.course_id,
            since=request.since_time.ToMilliseconds() if request.HasField("since_time") else None,
            until=request.until_time.ToMilliseconds() if request.HasField("until_time") else None,
            exclude_staff=request.exclude_staff,
            pseudonymise=request.pseudonymise,
            learner_ids=request.learner_ids,
            notes=request.table == pb.TABLE_NOTES,
        )
        for rows in self._exports.table(selection):
            for message in to_messages(rows, _RESPONSE_BYTES):
                yield pb.ExportResponse(arrow=message)

    def ExportLearner(self, request: pb.ExportLearnerRequest, context: Context) -> Iterator[pb.ExportLearnerResponse]:
        for table, rows in self._exports.learner(_required(request.learner_id)).items():
            for message in to_messages(rows, _RESPONSE_BYTES):
                yield pb.ExportLearnerResponse(table=table, arrow=message)

    def EraseLearner(self, request: pb.EraseLearnerRequest, context: Context) -> pb.EraseLearnerResponse:
        with self._database.writing() as transaction:
            learner_ids, deleted = erasure.erase(transaction, _required(request.learner_id))
        self._database.overwrite_deleted()
        return pb.EraseLearnerResponse(learner_ids=learner_ids, deleted=deleted, remains=erasure.REMAINS)

    def LiftErasure(self, request: pb.LiftErasureRequest, context: Context) -> pb.LiftErasureResponse:
        with self._database.writing() as transaction:
            return pb.LiftErasureResponse(lifted=erasure.lift(transaction, _required(request.learner_id)))

    def ListDeadLetters(self, request: pb.ListDeadLettersRequest, context: Context) -> pb.ListDeadLettersResponse:
        with self._database.reading() as transaction:
            letters = page_of_dead_letters(
                transaction, request.after_id, self._settings.oldest_dead_letter(now_millis())
            )
        return pb.ListDeadLettersResponse(
            dead_letters=(
                pb.DeadLetter(
                    id=letter.id,
                    origin=letter.origin,
                    line=letter.line,
                    cause=letter.cause,
                    payload=letter.payload,
                    learner_id=letter.learner_id,
                    receive_time=timestamp(letter.received),
                )
                for letter in letters
            )
        )

    def ReplayDeadLetters(self, request: pb.ReplayDeadLettersRequest, context: Context) -> pb.ReplayDeadLettersResponse:
        check_limit(len(request.ids) + len(request.corrections), MAX_EVENTS, "dead letters")
        accepted, rejected = replay_dead_letters(self._database, self.recorder, request.ids, request.corrections)
        return pb.ReplayDeadLettersResponse(accepted=accepted, rejected=rejected)

    def ListUnmatchedVideos(
        self, request: pb.ListUnmatchedVideosRequest, context: Context
    ) -> pb.ListUnmatchedVideosResponse:
        videos = unmatched_videos(self._database, self._catalog)[:_MAX_UNMATCHED]
        return pb.ListUnmatchedVideosResponse(
            videos=[pb.UnmatchedVideo(video_id=video_id, learners=learners) for video_id, learners in videos]
        )


def _file_part(request: pb.ImportEventsRequest) -> Decoded:
    rejects = [
        Reject(reject.line, reject.cause, reject.payload, reject.learner_id, reject.alias) for reject in request.rejects
    ]
    return Decoded(events_from_message(request.arrow), rejects) if request.arrow else Decoded(rejects=rejects)


def _required(learner_id: str) -> str:
    if not learner_id:
        raise invalid_argument("learner_id is missing")
    return learner_id


def build(node: Node) -> Service:
    settings = LogIngestSettings()
    database = Database.of_service(node, "log_ingest", settings.database_url, Path(__file__).parent / "migrations")
    servicer = LogIngestServicer(database, settings, CatalogMirror(node.channel))
    jobs: list[Callable[[threading.Event], None]] = [servicer.upkeep.run]
    if "log_ingest" in node.served and (kafka := KafkaSettings()).brokers:
        from waypost_log_ingest.kafka.consumer import consume

        jobs.append(partial(consume, servicer.recorder, kafka))
    return Service(servicer, add_LogIngestServiceServicer_to_server, jobs=jobs, close=database.close)

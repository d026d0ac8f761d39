from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from waypost_log_ingest.kafka import commands as kafka
from waypost_runtime import exporting
from waypost_runtime.console import OutputOption, node_of, tell, tell_rejects
from waypost_tables.options import Output, ReadOptions, TableError

if TYPE_CHECKING:
    from waypost.log_ingest.v1.log_ingest_pb2 import DeadLetter, ImportEventsResponse
    from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
    from waypost_runtime.node import Node
    from waypost_tables.reading import Table

Untimed = Literal["refuse", "append", "replace"]

LearnerArgument = Annotated[str, typer.Argument(help="Any of their ids; SOURCE:ID if they came with a source.")]

_SHOWN_CAUSES = 20
_UNMATCHED_ADVICE = {
    "course": " (--course-id gives a course export the id that its events use)",
    "video": " (see `waypost unmatched`)",
}
_EVENT_TABLES = ("heartbeats", "views", "answers", "activity", "enrolments", "aliases", "outcomes")
_EXPORTS = {
    "behaviours": ("TABLE_VIEWINGS", "A row for each viewing of a video."),
    "answers": ("TABLE_ANSWERS", "A row for each graded submission."),
    "activity": ("TABLE_ACTIVITY", "Posts, page visits and other activity."),
    "enrolments": ("TABLE_ENROLMENTS", "Who is in which course, and in what role."),
    "outcomes": ("TABLE_OUTCOMES", "Who dropped out, as it was supplied."),
}

app = typer.Typer()
export = typer.Typer(help="Export learners' data, oldest first for each learner.", no_args_is_help=True)
app.add_typer(export, name="export")
dead_letters = typer.Typer(help="List and replay rejected events.", no_args_is_help=True)
app.add_typer(dead_letters, name="dead-letters")
app.add_typer(kafka.app)


def table_unless_events(path: Path, options: ReadOptions) -> "Table | None":
    from waypost_log_ingest.formats.files import is_platform_log
    from waypost_tables.reading import open_table

    table = None if is_platform_log(path, options) else open_table(path, options)
    return None if table is None or table.kind in _EVENT_TABLES else table


@dataclass
class EventImport:
    """The files of one command."""

    node: "Node"
    options: ReadOptions
    source: str = ""
    untimed: Untimed = "refuse"
    _began_at: int | None = None

    def file(self, path: Path) -> int:
        """Returns how many records were rejected."""
        import grpc

        from waypost_log_ingest.formats.files import open_events
        from waypost_log_ingest.uploading import upload

        try:
            parts = open_events(path, self.options)
            result, ignored = upload(self.node.channel, path, parts, self.source, self.untimed, self._began_at)
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.RESOURCE_EXHAUSTED):
                raise TableError(f"{path}: {error.details()}") from None
            raise
        if self._began_at is None:
            self._began_at = result.revision
        _report_import(path, result, ignored)
        return result.rejected


def _report_import(path: Path, result: "ImportEventsResponse", ignored: Counter[str]) -> None:
    tell_rejects(path, [(reject.line, reject.cause) for reject in result.rejects], result.rejected)
    commonest = ", ".join(name for name, _ in ignored.most_common(3))
    counts = {
        "rejected (see `waypost dead-letters list`)": result.rejected,
        f"of unused types (such as {commonest})": ignored.total(),
        "of erased learners dropped": result.blocked,
        "past the retention period": result.expired,
    }
    notes = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    tell(f"{path}: {result.recorded:,} events stored{notes}")
    for ids in result.unmatched:
        kind = ids.column.removesuffix("_id")
        examples = ", ".join(map(repr, ids.examples)) + (", ..." if ids.count > len(ids.examples) else "")
        tell(f"{path}: {ids.count:,} {kind} ids not in the catalogue: {examples}{_UNMATCHED_ADVICE.get(kind, '')}")


def _stub(context: typer.Context) -> "LogIngestServiceStub":
    from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub

    return LogIngestServiceStub(node_of(context).channel)


def _export_command(table: str) -> Callable[..., None]:
    def command(
        context: typer.Context,
        course: exporting.CourseOption = "",
        learner: exporting.LearnersOption = None,
        since: Annotated[str | None, typer.Option(metavar="TIME", help="From this time or day on.")] = None,
        until: exporting.UntilOption = None,
        staff: exporting.StaffOption = True,
        pseudonymise: exporting.PseudonymiseOption = False,
        output: exporting.FormatOption = None,
        file: exporting.FileOption = None,
    ) -> None:
        import polars as pl

        from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest, Table
        from waypost_tables.reading import parse_time

        request = ExportRequest(
            table=Table.Value(table),
            course_id=course,
            learner_ids=learner,
            exclude_staff=not staff,
            pseudonymise=pseudonymise,
        )
        if since:
            request.since_time.FromDatetime(parse_time(since, end_of_day=False))
        if until:
            request.until_time.FromDatetime(parse_time(until, end_of_day=True))
        exporting.write((pl.read_ipc_stream(part.arrow) for part in _stub(context).Export(request)), output, file)

    return command


for _name, (_table, _help) in _EXPORTS.items():
    export.command(_name, help=_help)(_export_command(_table))


@app.command("learner")
def export_learner(context: typer.Context, learner: LearnerArgument) -> None:
    """Print everything that is held on one learner, as JSON."""
    import msgspec
    import polars as pl

    from waypost.log_ingest.v1.log_ingest_pb2 import ExportLearnerRequest

    tables: dict[str, list[dict[str, object]]] = {}
    for part in _stub(context).ExportLearner(ExportLearnerRequest(learner_id=learner)):
        rows = pl.read_ipc_stream(part.arrow).iter_rows(named=True)
        tables.setdefault(part.table, []).extend({k: v for k, v in row.items() if v is not None} for row in rows)
    typer.echo(msgspec.json.format(msgspec.json.encode(tables)))


@app.command()
def erase(
    context: typer.Context,
    learner: LearnerArgument,
    lift: Annotated[bool, typer.Option("--lift", help="Accept an erased learner's events again.")] = False,
) -> None:
    """Delete all data on a learner, block their ids on every route, and print a receipt."""
    from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest, LiftErasureRequest

    if lift:
        lifted = _stub(context).LiftErasure(LiftErasureRequest(learner_id=learner)).lifted
        typer.echo(f"Events of {learner!r} are accepted again." if lifted else f"{learner!r} was not blocked.")
        return
    receipt = _stub(context).EraseLearner(EraseLearnerRequest(learner_id=learner))
    typer.echo(f"Erased and blocked: {', '.join(map(repr, receipt.learner_ids))}")
    deleted = ", ".join(f"{count:,} from {table}" for table, count in sorted(receipt.deleted.items()) if count)
    typer.echo(f"Rows deleted: {deleted or 'none'}")
    if not deleted:
        tell("Nothing was stored under this id. A learner who was imported with --source has the id SOURCE:ID.")
    typer.echo("\n- ".join(["What remains:", *receipt.remains]))


@app.command()
def unmatched(context: typer.Context, output: OutputOption = Output.table) -> None:
    """List the video ids that occur in events but not in the catalogue."""
    import polars as pl

    from waypost.log_ingest.v1.log_ingest_pb2 import ListUnmatchedVideosRequest
    from waypost_tables.writing import write_rows

    videos = _stub(context).ListUnmatchedVideos(ListUnmatchedVideosRequest()).videos
    rows = [(video.video_id, video.learners) for video in videos]
    write_rows([pl.DataFrame(rows, {"video_id": str, "learners": int}, orient="row")], output)


def _dead_letter_pages(context: typer.Context) -> Iterator[list["DeadLetter"]]:
    """The last page is empty."""
    from waypost.log_ingest.v1.log_ingest_pb2 import ListDeadLettersRequest

    stub, after_id = _stub(context), 0
    while page := list(stub.ListDeadLetters(ListDeadLettersRequest(after_id=after_id)).dead_letters):
        yield page
        after_id = page[-1].id
    yield page


@dead_letters.command("list")
def list_dead_letters(context: typer.Context, output: OutputOption = Output.table) -> None:
    """List the rejected records with their causes, oldest first."""
    import polars as pl

    from waypost_log_ingest.events import TIME
    from waypost_tables.writing import write_rows

    schema: dict[str, Any] = {"id": int, "received": TIME, "origin": str, "line": int, "cause": str, "payload": str}
    pages = (
        [
            (each.id, each.receive_time.ToMilliseconds(), each.origin, each.line, each.cause, each.payload)
            for each in page
        ]
        for page in _dead_letter_pages(context)
    )
    write_rows((pl.DataFrame(rows, schema, orient="row") for rows in pages), output)


@dead_letters.command("replay")
def replay_dead_letters(
    context: typer.Context,
    ids: Annotated[list[int] | None, typer.Argument(help="All, if none is named.", min=1, max=2**62)] = None,
    payload: Annotated[str | None, typer.Option(help="A mended JSON document to try in place of one record.")] = None,
) -> None:
    """Try rejected records again, and remove those that are now accepted."""
    from waypost.log_ingest.v1.log_ingest_pb2 import ReplayDeadLettersRequest

    if payload is not None and len(ids or ()) != 1:
        raise typer.BadParameter("--payload needs exactly one id")
    corrections = dict.fromkeys(ids, payload) if ids and payload else None
    pages = [ids] if ids else ([letter.id for letter in page] for page in _dead_letter_pages(context))
    results = [
        _stub(context).ReplayDeadLetters(ReplayDeadLettersRequest(ids=page, corrections=corrections)) for page in pages
    ]
    causes = sorted(item for result in results for item in result.rejected.items())
    for letter_id, cause in causes[:_SHOWN_CAUSES]:
        tell(f"dead letter {letter_id}: {cause}")
    typer.echo(f"{sum(result.accepted for result in results):,} accepted, {len(causes):,} still rejected")
    if causes:
        raise typer.Exit(1)

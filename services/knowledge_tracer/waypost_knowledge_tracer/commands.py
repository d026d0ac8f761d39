from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime import exporting
from waypost_runtime.console import ModelOption, OutputOption, Trainable, node_of
from waypost_tables.options import Output, ReadOptions

if TYPE_CHECKING:
    from datetime import datetime

    import polars as pl
    from google.protobuf.timestamp_pb2 import Timestamp

    from waypost_runtime.node import Node

app = typer.Typer()

_Course = Annotated[str, typer.Option(help="Only this course's.")]
_Frozen = Annotated[
    bool, typer.Option("--frozen", help="Predict from the history alone, not from earlier predicted rows.")
]
_Encoding = Annotated[str | None, typer.Option(help="For text that is not Unicode, such as cp1252.")]


def _moment(text: str | None, end_of_day: bool = True) -> "Timestamp | None":
    from waypost.times import timestamp
    from waypost_tables.reading import parse_time

    return timestamp(parse_time(text, end_of_day=end_of_day) if text else None)


def _show(rows: "pl.DataFrame", output: Output, clean: bool = True) -> None:
    from waypost_tables.writing import write_rows

    write_rows([rows], output)
    if not clean:
        raise typer.Exit(1)


@app.command()
def trace(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A table of answers.", exists=True, dir_okay=False)],
    frozen: _Frozen = False,
    model: ModelOption = "",
    time_zone: Annotated[str | None, typer.Option(help="For times without one, such as Europe/Paris.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 03/04/2026.")] = None,
    decimal_comma: Annotated[
        bool | None, typer.Option("--decimal-comma/--decimal-point", help="How to read 1,234.")
    ] = None,
    encoding: _Encoding = None,
    output: OutputOption = Output.table,
) -> None:
    """For each answer in a file, the chance predicted before seeing it. Stores nothing."""
    from waypost_knowledge_tracer import reports

    answers, clean = reports.read_rows(file, ReadOptions("answers", {}, time_zone, day_first, encoding, decimal_comma))
    _show(reports.traced(node_of(context).channel, answers, frozen, model), output, clean)


@app.command()
def mastery(
    context: typer.Context,
    learner: Annotated[str, typer.Argument(help="A learner. Without one, the class of --course.")] = "",
    at: Annotated[list[str] | None, typer.Option(metavar="TIME", help="Past or future; may be repeated.")] = None,
    course: _Course = "",
    every: Annotated[bool, typer.Option("--all", help="Also concepts that the learner has not practised.")] = False,
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """A learner's mastery of each concept, or a class's."""
    from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import GetMasteryRequest
    from waypost_knowledge_tracer import reports

    times = [moment for text in at or [] if (moment := _moment(text))]
    if not learner and (not course or len(times) > 1):
        raise typer.BadParameter("name a learner, or give --course and at most one --at")
    channel = node_of(context).channel
    if not learner:
        _show(reports.class_mastery(channel, course, times[0] if times else None, model), output)
        return
    request = GetMasteryRequest(learner_id=learner, course_id=course, practised_only=not every, model_version=model)
    request.times.extend(times)
    _show(reports.mastery(channel, request), output)


@app.command()
def suggest(
    context: typer.Context,
    learner: str,
    top: Annotated[int, typer.Option(min=1, max=100, help="How many questions.")] = 5,
    course: _Course = "",
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When they would be answered.")] = None,
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """The questions that a learner should answer or review next."""
    from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import SuggestQuestionsRequest
    from waypost_knowledge_tracer import reports

    request = SuggestQuestionsRequest(
        learner_id=learner, top=top, course_id=course, time=_moment(at), model_version=model
    )
    _show(reports.suggested(node_of(context).channel, request), output)


@app.command()
def difficulty(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(help="A table of questions; by default the catalogue's.", exists=True, dir_okay=False),
    ] = None,
    model: ModelOption = "",
    encoding: _Encoding = None,
    output: OutputOption = Output.table,
) -> None:
    """How hard questions are by their text, and the sentence that each depends on most."""
    from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import Wording
    from waypost_knowledge_tracer import reports

    channel, clean = node_of(context).channel, True
    if file:
        rows, clean = reports.read_rows(file, ReadOptions("questions", encoding=encoding))
        fields = [name for name in Wording.DESCRIPTOR.fields_by_name if name in rows.columns]
        wordings = [Wording(**row) for row in rows.select(fields).iter_rows(named=True)]
    else:
        wordings = reports.catalog_wordings(channel)
    _show(reports.difficulties(channel, wordings, model), output, clean)


def export_mastery(
    context: typer.Context,
    course: exporting.CourseOption = "",
    learner: exporting.LearnersOption = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only concepts practised from then on.")] = None,
    until: exporting.UntilOption = None,
    staff: exporting.StaffOption = True,
    pseudonymise: exporting.PseudonymiseOption = False,
    model: ModelOption = "",
    output: exporting.FormatOption = None,
    file: exporting.FileOption = None,
) -> None:
    """Each learner's mastery of the concepts that they have practised."""
    import polars as pl

    from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import ExportMasteryRequest
    from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub

    request = ExportMasteryRequest(
        course_id=course,
        learner_ids=learner,
        since_time=_moment(since, end_of_day=False),
        until_time=_moment(until),
        exclude_staff=not staff,
        pseudonymise=pseudonymise,
        model_version=model,
    )
    parts = KnowledgeTracerServiceStub(node_of(context).channel).ExportMastery(request)
    exporting.write((pl.read_ipc_stream(part.arrow) for part in parts), output, file)


def _train(node: "Node", name: str | None, until: "datetime | None") -> str:
    from waypost_knowledge_tracer.training.publishing import train_and_publish

    return train_and_publish(node, name, until)


def _evaluate(
    context: typer.Context,
    model: Annotated[list[str] | None, typer.Option(help="Repeatable; by default blend, dkt, irt and bkt.")] = None,
    first: Annotated[
        list[int] | None,
        typer.Option(
            min=1, max=99, help="Learn from this percentage of each history, not from other learners; repeatable."
        ),
    ] = None,
    data: Annotated[
        list[int] | None, typer.Option(min=1, max=100, help="Keep this percentage of the training answers; repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many splits and trainings to average.")] = 1,
    frozen: _Frozen = False,
    output: OutputOption = Output.table,
) -> None:
    """Compare models on held-out learners, or on the later part of each history. Publishes nothing."""
    import polars as pl

    from waypost_knowledge_tracer.studies.evaluation import evaluate
    from waypost_knowledge_tracer.training.recipes import DEFAULT, model_named

    names = [model_named(name) for name in model or (DEFAULT, "dkt", "irt", "bkt")]
    rows = evaluate(node_of(context).channel, names, first or [None], data or [100], seeds, frozen)
    _show(rows.with_columns(pl.selectors.float().round(4)), output)


def _train_difficulty(node: "Node", name: str | None, until: "datetime | None") -> str:
    from waypost_knowledge_tracer.training.difficulty import train_and_publish

    return train_and_publish(node, name, until)


def _evaluate_difficulty(context: typer.Context, output: OutputOption = Output.table) -> None:
    """Compare the sentence network, the encoder's regression and the mean on held-out questions. Publishes nothing."""
    import polars as pl

    from waypost_knowledge_tracer.training.difficulty import compare

    _show(compare(node_of(context).channel)[1].with_columns(pl.selectors.float().round(4)), output)


trainable = Trainable(
    "The chance of a right answer, and mastery. --model: blend (the default), ktlf, ktts, lstmm, ncd, ncd_pal, irt, "
    "mirt, qmirt, lfa, pmf, qpmf, dkt, pdkt, bkt or mastery.",
    _train,
    _evaluate,
)
trainable_difficulty = Trainable(
    "Difficulty from text: the best of tacnn, encoder and mean, or the one that --model names.",
    _train_difficulty,
    _evaluate_difficulty,
)

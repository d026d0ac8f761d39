from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_resource_evaluator.measures import Measure
from waypost_runtime.console import ModelOption, OutputOption, Trainable, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from datetime import datetime

    from waypost.resource_evaluator.v1.resource_evaluator_pb2 import ListQualitiesResponse
    from waypost_runtime.node import Node

_COLUMNS = {
    "measure": str,
    "resource_id": str,
    "title": str,
    "course_id": str,
    "audience": int,
    "rate": float,
    "observed_quartile": int,
    "predicted_quartile": int,
    "beats_chance": bool,
}
_DEFAULT_TRIALS = 20

_Trials = Annotated[int, typer.Option(min=1, max=1000, help="How many settings the Bayesian search tries.")]

app = typer.Typer()


@app.command()
def quality(
    context: typer.Context,
    course: Annotated[str, typer.Option(help="Only this course and its videos.")] = "",
    measure: Annotated[Measure | None, typer.Option(help="Only this measure.")] = None,
    surprises: Annotated[
        bool, typer.Option("--surprises", help="Only where predicted and observed differ, the furthest apart first.")
    ] = False,
    top: Annotated[int | None, typer.Option(min=1, help="Only the first so many rows.")] = None,
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """List courses' and videos' completion and comment rates, with observed and predicted quartiles (4 is highest)."""
    import polars as pl

    from waypost.resource_evaluator.v1 import resource_evaluator_pb2 as pb
    from waypost.resource_evaluator.v1.resource_evaluator_pb2_grpc import ResourceEvaluatorServiceStub
    from waypost_runtime.paging import MAX_PAGE_SIZE
    from waypost_tables.writing import write_rows

    evaluator = ResourceEvaluatorServiceStub(node_of(context).channel)
    request = pb.ListQualitiesRequest(
        course_id=course,
        measure=pb.Measure.Value(f"MEASURE_{(measure or 'unspecified').upper()}"),
        surprises=surprises,
        model_version=model,
        page_size=MAX_PAGE_SIZE,
    )
    rows: list[tuple[object, ...]] = []
    while True:
        page = evaluator.ListQualities(request, timeout=None)  # The first page reads every viewing.
        rows += _rows(page)
        if not page.next_page_token:
            break
        request.page_token, request.model_version = page.next_page_token, page.model_version
    table = pl.DataFrame(rows[:top], _COLUMNS, orient="row")
    if not page.model_version:
        tell("No model is published, so nothing is predicted; `waypost train resources` makes one.")
    if not rows and not surprises:
        tell("There is nothing to measure. That takes views, and courses' videos, comments or known coverage.")
    for each in page.reliabilities:
        if not each.beats_chance and measure in (None, name := _name_of(each.measure)):
            tell(f"The predictions of {name} were no better than chance: do not act on them. They give no surprises.")
    version = pl.lit(page.model_version or None, pl.String)
    write_rows([table.with_columns(pl.col("rate").round(4), model_version=version)], output)


def _name_of(number: int) -> Measure:
    """Measure lists them in the order of the proto."""
    return list(Measure)[number - 1]


def _rows(page: "ListQualitiesResponse") -> list[tuple[object, ...]]:
    trusted = {each.measure: each.beats_chance for each in page.reliabilities}
    return [
        (
            *(str(_name_of(each.measure)), each.resource_id, each.title or None, ";".join(each.course_ids) or None),
            each.audience,
            each.rate if each.HasField("rate") else None,
            *(each.observed_quartile or None, each.predicted_quartile or None, trusted.get(each.measure)),
        )
        for each in page.qualities
    ]


def _train(node: "Node", name: str | None, until: "datetime | None", *, trials: _Trials = _DEFAULT_TRIALS) -> str:
    from waypost_resource_evaluator.training.publishing import train_and_publish

    return train_and_publish(node, name, until, trials)


def _evaluate(
    context: typer.Context,
    trials: _Trials = _DEFAULT_TRIALS,
    splits: Annotated[int, typer.Option(min=1, max=10, help="Repeat on so many splits; 10 test every resource.")] = 1,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw predicted against observed in this .png, .svg or .pdf.")
    ] = None,
    output: OutputOption = Output.table,
) -> None:
    """Tune on a split of 8:1:1, and compare PAL's encodings with text vectors and with chance. Publishes nothing."""
    import polars as pl

    from waypost_resource_evaluator.training import plots
    from waypost_resource_evaluator.training.evaluation import evaluate
    from waypost_resource_evaluator.training.examples import Study
    from waypost_runtime.errors import failed_precondition
    from waypost_tables.writing import write_rows

    if plot:
        plots.check_target(plot)
    measures = list(evaluate(Study(node_of(context).channel), trials, splits))
    if not measures:
        raise failed_precondition("too few resources have an encoding; import the videos' titles or descriptions")
    rows = [row for results in measures for row in (results[-1].chance, *(result.row for result in results))]
    if min(len(results[-1].observed) for results in measures) < 100 and splits < 10:
        tell("With so few resources tested, these figures are rough; `--splits 10` tests every one.")
    write_rows([pl.DataFrame(rows).with_columns(pl.selectors.float().round(4))], output)
    if plot:
        plots.plot([results[-1] for results in measures], plot)


trainable = Trainable(
    "Resource quality: quartiles from PAL's encodings, or with `--model text` from text vectors.", _train, _evaluate
)

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_dropout_scorer.options import DEFAULT_DAYS, LabelSource
from waypost_runtime.console import ModelOption, OutputOption, Trainable, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from datetime import datetime

    import polars as pl

    from waypost.dropout_scorer.v1.dropout_scorer_pb2 import GetRisksResponse, ListRisksRequest, ListRisksResponse
    from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import DropoutScorerServiceStub
    from waypost_runtime.node import Node

_COLUMNS = {
    "learner_id": str,
    "course_id": str,
    "as_of": int,
    "probability": float,
    "at_risk": bool,
    "days_inactive": int,
    "reasons": str,
    "caveat": str,
}

_Labels = Annotated[LabelSource, typer.Option(help="Imported outcomes, or silence. auto takes outcomes if enough.")]
_Days = Annotated[
    int, typer.Option(min=1, max=365, help="For derived labels, the silence that counts as dropping out.")
]

app = typer.Typer()


@app.command()
def risk(
    context: typer.Context,
    course: Annotated[str, typer.Option(help="Only this course.")] = "",
    learner: Annotated[str, typer.Option(help="Only this learner.")] = "",
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="The cut-off; by default each course's newest event.")
    ] = None,
    active_within: Annotated[
        int | None, typer.Option(min=1, max=36_500, metavar="DAYS", help="Leave out those who have been away so long.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Only so many of each course's learners.")] = None,
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """List who is likely to drop out, and why: course by course, the most at risk first."""
    import polars as pl

    from waypost.dropout_scorer.v1.dropout_scorer_pb2 import GetRisksRequest, ListRisksRequest
    from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import DropoutScorerServiceStub
    from waypost.times import timestamp
    from waypost_tables.reading import parse_time
    from waypost_tables.writing import write_rows

    cut_off = timestamp(parse_time(at, end_of_day=True) if at else None)
    scorer = DropoutScorerServiceStub(node_of(context).channel)
    if learner:
        request = GetRisksRequest(learner_id=learner, course_id=course, as_of_time=cut_off, model_version=model)
        pages: Iterator[GetRisksResponse | ListRisksResponse] = iter([scorer.GetRisks(request)])
    else:
        listing = ListRisksRequest(
            course_id=course, as_of_time=cut_off, model_version=model, active_within_days=active_within or 0
        )
        pages = _pages(scorer, listing)
    rows = pl.concat(map(_frame, pages))
    if top:
        rows = rows.filter(pl.int_range(pl.len()).over("course_id") < top)
    caveats = rows["caveat"].drop_nulls().unique(maintain_order=True).to_list()
    _tell_what_they_mean(rows, caveats)
    if output == Output.table:
        note = pl.col("caveat").replace_strict(caveats, range(1, len(caveats) + 1), default=None, return_dtype=pl.Int32)
        shown = ["learner_id", "course_id", "as_of", "probability", "at_risk", *["note"] * bool(caveats), "reasons"]
        rows = rows.with_columns(pl.col("probability").round(3), note=note).select(*shown, "model_version")
    write_rows([rows], output)


def _pages(scorer: "DropoutScorerServiceStub", request: "ListRisksRequest") -> Iterator["ListRisksResponse"]:
    from waypost_runtime.paging import MAX_PAGE_SIZE

    request.page_size = MAX_PAGE_SIZE
    while True:
        page = scorer.ListRisks(request, timeout=None)  # The first page reads all of the courses' events.
        yield page
        if not page.next_page_token:
            return
        request.page_token, request.model_version = page.next_page_token, page.basis.model_version


def _frame(page: "GetRisksResponse | ListRisksResponse") -> "pl.DataFrame":
    import polars as pl

    rows = [
        (
            risk.learner_id,
            risk.course_id,
            (time := risk.as_of_time).seconds * 1000 + time.nanos // 1_000_000,
            risk.probability if risk.HasField("probability") else None,
            risk.at_risk,
            risk.days_inactive if risk.HasField("days_inactive") else None,
            "; ".join([each.text + " (lowers the risk)" if each.effect < 0 else each.text for each in risk.reasons]),
            risk.caveat or None,
        )
        for risk in page.risks
    ]
    version = page.basis.model_version
    return pl.DataFrame(rows, _COLUMNS, orient="row").with_columns(
        pl.col("as_of").cast(pl.Datetime("ms", "UTC")),
        pl.col("probability").round(6),
        prediction=pl.lit(page.basis.prediction),
        source=pl.lit("model" if version else "rule"),
        model_version=pl.lit(version or None, pl.String),
    )


def _tell_what_they_mean(rows: "pl.DataFrame", caveats: list[str]) -> None:
    if rows.is_empty():
        tell("There is nobody to score. That takes timed events in a course, by learners who have not passed or left.")
    elif rows["source"][0] == "rule":
        tell(f"{rows['prediction'][0]}. `waypost train dropout` makes a model that gives probabilities.")
    else:
        tell(f"Predicting: {rows['prediction'][0]}.")
    for number, caveat in enumerate(caveats, 1):
        tell(f"Note {number}, on {(rows['caveat'] == caveat).sum():,} of {rows.height:,} rows: {caveat}.")


def _train(
    node: "Node",
    name: str | None,
    until: "datetime | None",
    *,
    labels: _Labels = LabelSource.auto,
    days: _Days = DEFAULT_DAYS,
) -> str:
    from waypost_dropout_scorer.training.publishing import train_and_publish

    return train_and_publish(node, name or "xgboost", until, labels, days)


def _evaluate(
    context: typer.Context,
    model: Annotated[str | None, typer.Option(help="Only this one of xgboost, logistic and dnn.")] = None,
    labels: _Labels = LabelSource.auto,
    days: _Days = DEFAULT_DAYS,
    output: OutputOption = Output.table,
) -> None:
    """Compare the classifiers, with and without PAL's vectors, and the rule of 7 days. Publishes nothing."""
    import polars as pl

    from waypost_dropout_scorer.training.classifiers import CLASSIFIERS, classifier_named
    from waypost_dropout_scorer.training.evaluation import evaluate
    from waypost_dropout_scorer.training.examples import Study
    from waypost_tables.writing import write_rows

    classifiers = {model: classifier_named(model)} if model else CLASSIFIERS
    rows = list(evaluate(Study(node_of(context).channel, labels, days, None), classifiers))
    write_rows([pl.DataFrame(rows).with_columns(pl.selectors.float().round(4))], output)


trainable = Trainable("Dropout risk: XGBoost, or with --model the paper's `logistic` or `dnn`.", _train, _evaluate)

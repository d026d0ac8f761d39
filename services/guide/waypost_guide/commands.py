from enum import StrEnum
from typing import Annotated, Any

import typer

from waypost_runtime.console import ModelOption, OutputOption, node_of, tell
from waypost_tables.options import Output

app = typer.Typer()

_Course = Annotated[str, typer.Option(help="Only this course.")]
_DOUBTFUL_SPLIT = 0.001


class Role(StrEnum):
    learner = "learner"
    teacher = "teacher"
    operator = "operator"


class Scope(StrEnum):
    ingest = "ingest"
    admin = "admin"


def _guide(context: typer.Context) -> Any:
    from waypost.guide.v1.guide_pb2_grpc import GuideServiceStub

    return GuideServiceStub(node_of(context).channel)


@app.command()
def search(
    context: typer.Context,
    query: str,
    learner: Annotated[str, typer.Option(help="Reorder the results for this learner.")] = "",
    course: _Course = "",
    top: Annotated[int, typer.Option(min=1, max=50, help="How many videos.")] = 10,
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """Find the videos, and the moments in them, that teach a concept."""
    import polars as pl

    from waypost.guide.v1 import guide_pb2 as pb
    from waypost_tables.writing import write_rows

    request = pb.SearchRequest(query=query, learner_id=learner, personalise=bool(learner), course_id=course, top=top)
    request.model_version = model
    found = _guide(context).Search(request, timeout=None)  # The first search reads the whole catalogue.
    remarks = {
        "Searching for": found.corrected_query,
        "Concept": found.concept.name,
        "Learn first": ", ".join(each.name for each in found.concept.prerequisites),
        "Related": ", ".join(found.related_concepts),
        "Fallback": pb.Fallback.Name(found.fallback).removeprefix("FALLBACK_").lower() if found.fallback else "",
    }
    for title, text in remarks.items():
        if text:
            tell(f"{title}: {text}")
    rows = []
    for rank, hit in enumerate(found.hits, 1):
        start, text, url = next(
            ((round(each.start, 1), each.text, each.url) for each in hit.moments), (None, None, hit.url)
        )
        rows.append((rank, hit.video_id, start, hit.title, url or None, text, found.model_version or None))
    schema = {"rank": int, "video_id": str, "start": float, "title": str, "url": str, "text": str, "model_version": str}
    write_rows([pl.DataFrame(rows, schema, orient="row")], output)


@app.command()
def link(
    context: typer.Context,
    role: Role,
    person: Annotated[str, typer.Argument(help="The learner's or the teacher's id.")] = "",
    course: Annotated[str, typer.Option(help="A teacher's course; for a learner, only this one.")] = "",
    minutes: Annotated[int, typer.Option(min=1, max=1440, help="How long it lasts.")] = 60,
) -> None:
    """Print a signed link to a page that `waypost serve` serves."""
    from waypost.guide.v1 import guide_pb2 as pb

    request = pb.CreateLinkRequest(
        role=pb.Role.Value(f"ROLE_{role.upper()}"), person_id=person, course_id=course, minutes=minutes
    )
    typer.echo(_guide(context).CreateLink(request).url)


@app.command()
def key(context: typer.Context, scope: Annotated[Scope, typer.Argument(help="ingest can only record events.")]) -> None:
    """Print a key for the HTTP API."""
    from waypost_guide.access import Keys
    from waypost_guide.settings import GuideSettings

    node = node_of(context)
    if node.address_of("guide"):
        raise typer.BadParameter("run this in the guide server's own home, without --server")
    typer.echo(Keys.of(node.home, GuideSettings()).api_key(scope.value))


@app.command()
def experiment(
    context: typer.Context,
    name: str,
    course: _Course = "",
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only what learners did up to this time.")] = None,
    output: OutputOption = Output.table,
) -> None:
    """Report an A/B test: watch time and correct answers for each learner, with 95% intervals."""
    import polars as pl

    from waypost.guide.v1.guide_pb2 import GetReportRequest
    from waypost.times import timestamp
    from waypost_tables.reading import parse_time
    from waypost_tables.writing import write_rows

    end = timestamp(parse_time(until, end_of_day=True) if until else None)
    report = _guide(context).GetReport(
        GetReportRequest(experiment=name, course_id=course, until_time=end), timeout=None
    )
    verdict = (
        "do not fit the plan, so do not trust the results" if report.split_p_value < _DOUBTFUL_SPLIT else "fit the plan"
    )
    tell(f"The arms' sizes {verdict} (p = {report.split_p_value:.3g}).")
    figures = dict.fromkeys(["mean", "difference", "low", "high", "p_value"], float)
    rows = [
        (
            each.measure,
            each.arm,
            each.learners,
            *(round(getattr(each, x), 4) if each.HasField(x) else None for x in figures),
        )
        for each in report.outcomes
    ]
    schema: dict[str, Any] = {"measure": str, "arm": str, "learners": int, **figures}
    write_rows([pl.DataFrame(rows, schema, orient="row")], output)

from enum import StrEnum
from typing import Annotated

import typer

from waypost_runtime.console import OutputOption, node_of, tell
from waypost_tables.options import Output

app = typer.Typer()
catalog = typer.Typer(help="List and delete courses and what they hold.", no_args_is_help=True)
app.add_typer(catalog, name="catalog")


class Listed(StrEnum):
    videos = "videos"
    courses = "courses"
    questions = "questions"
    prerequisites = "prerequisites"
    objectives = "objectives"


@catalog.command("list")
def list_content(
    context: typer.Context,
    kind: Annotated[Listed, typer.Argument(help="What to list.")] = Listed.videos,
    course: Annotated[str | None, typer.Option(help="Only this course.")] = None,
    output: OutputOption = Output.table,
) -> None:
    """List content. A video or question has a row for each course that holds it."""
    from waypost.catalog_mirror import CatalogMirror
    from waypost_catalog import listing
    from waypost_tables.writing import write_rows

    if course is not None and kind is Listed.prerequisites:
        raise typer.BadParameter("prerequisites belong to no course", param_hint="--course")
    mirror = CatalogMirror(
        node_of(context).channel,
        with_text=kind is Listed.questions,
        only_videos=kind in (Listed.videos, Listed.courses),
    )
    mirror.refresh()
    if course is not None and course not in mirror.courses:
        raise typer.BadParameter("there is no such course; see `waypost catalog list courses`", param_hint="--course")
    rows = getattr(listing, kind)(mirror)
    write_rows([rows if course is None else rows.filter(course_id=course)], output)


@catalog.command()
def subtitles(
    context: typer.Context,
    video: Annotated[str, typer.Argument(help="The video's id.")],
    output: OutputOption = Output.table,
) -> None:
    """Print a video's cues, in each language that it has."""
    from waypost.catalog.v1.catalog_pb2 import GetVideoRequest
    from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
    from waypost_catalog.listing import cues
    from waypost_tables.writing import write_rows

    stored = CatalogServiceStub(node_of(context).channel).GetVideo(GetVideoRequest(video_id=video)).video
    write_rows([cues(stored)], output)


@catalog.command()
def delete(
    context: typer.Context,
    video: Annotated[list[str] | None, typer.Option(help="A video to delete; may be repeated.")] = None,
    course: Annotated[list[str] | None, typer.Option(help="A course, with what only it holds.")] = None,
    question: Annotated[list[str] | None, typer.Option(help="A question; may be repeated.")] = None,
    prerequisite: Annotated[
        tuple[str, str] | None, typer.Option(metavar="CONCEPT REQUIRES", help="A link between two concepts.")
    ] = None,
    objective: Annotated[
        tuple[str, str] | None, typer.Option(metavar="COURSE TEXT", help="An objective; '' is no course.")
    ] = None,
) -> None:
    """Delete content. It is never recommended again; learners' histories stay."""
    from waypost.catalog.v1.catalog_pb2 import DeleteRequest
    from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub

    request = DeleteRequest(course_ids=course, video_ids=video, question_ids=question)
    if prerequisite:
        request.prerequisites.add(concept=prerequisite[0], requires=prerequisite[1])
    if objective:
        request.objectives.add(course_id=objective[0], text=objective[1])
    if not request.ListFields():
        raise typer.BadParameter("name a --video, --course, --question, --prerequisite or --objective")
    tell(f"{CatalogServiceStub(node_of(context).channel).Delete(request).deleted:,} deleted")


@app.command()
def watched(
    context: typer.Context,
    learner: Annotated[str, typer.Argument(help="Any of their ids.")],
    video: Annotated[str | None, typer.Option(help="Only this video.")] = None,
    language: Annotated[str, typer.Option(help="Such as es, where a video has it; else the spoken one.")] = "",
    output: OutputOption = Output.table,
) -> None:
    """Print the subtitle text that a learner really watched, a row for each viewing."""
    from waypost_catalog import listing
    from waypost_tables.writing import write_rows

    rows = listing.watched(node_of(context).channel, learner, video, language)
    write_rows([rows], output)
    if unknown := rows["text"].null_count():
        tell(f"{unknown:,} viewings have no text: the video has no subtitles, or the events gave no positions")

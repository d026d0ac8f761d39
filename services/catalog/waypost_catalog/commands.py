from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime.console import OutputOption, node_of, tell, tell_rejects
from waypost_tables.options import Output

if TYPE_CHECKING:
    from waypost_runtime.node import Node
    from waypost_tables.reading import Table

TABLE_KINDS = ("courses", "videos", "questions", "prerequisites", "objectives")

app = typer.Typer()
catalog = typer.Typer(help="List and delete courses and videos.", no_args_is_help=True)
app.add_typer(catalog, name="catalog")


def import_content(node: "Node", path: Path, table: "Table") -> int:
    """Returns how many rows were rejected."""
    from waypost_catalog.importing.tables import import_table

    stored, rejects = import_table(node.channel, table)
    tell_rejects(path, rejects, len(rejects))
    tell(f"{path}: {stored:,} rows of {table.kind} stored, {len(rejects):,} rejected")
    return len(rejects)


@catalog.command("list")
def list_videos(
    context: typer.Context,
    course: Annotated[str | None, typer.Option(help="Only this course.")] = None,
    output: OutputOption = Output.table,
) -> None:
    """List the videos, a row for each course that holds one."""
    import polars as pl

    from waypost.catalog.v1.catalog_pb2 import Placement
    from waypost.catalog_mirror import CatalogMirror
    from waypost_tables.writing import write_rows

    mirror = CatalogMirror(node_of(context).channel)
    mirror.refresh()
    rows = [
        (
            video.video_id,
            place.course_id or None,
            place.chapter or None,
            place.position if place.HasField("position") else None,
            video.title or None,
            video.duration or None,
        )
        for video in mirror.videos.values()
        for place in video.placements or [Placement()]
        if course in (None, place.course_id)
    ]
    schema = {"video_id": str, "course_id": str, "chapter": str, "position": float, "title": str, "duration": float}
    frame = pl.DataFrame(rows, schema, orient="row")
    write_rows([frame.sort("course_id", "position", nulls_last=True, maintain_order=True)], output)


@catalog.command()
def delete(
    context: typer.Context,
    video: Annotated[list[str] | None, typer.Option(help="A video to delete; may be repeated.")] = None,
    course: Annotated[list[str] | None, typer.Option(help="A course, with the videos that only it holds.")] = None,
) -> None:
    """Delete videos or courses. They are never recommended again; learners' histories stay."""
    from waypost.catalog.v1.catalog_pb2 import DeleteRequest
    from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub

    if not video and not course:
        raise typer.BadParameter("name a --video or a --course")
    response = CatalogServiceStub(node_of(context).channel).Delete(DeleteRequest(course_ids=course, video_ids=video))
    tell(f"{response.deleted:,} deleted")

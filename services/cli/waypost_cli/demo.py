"""`waypost demo`: the whole product on a generated school."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_cli.importing import import_paths
from waypost_cli.services import BUILDERS, TRAINABLES
from waypost_runtime.console import tell
from waypost_tables.options import ReadOptions

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()

_DEFAULT_HOME = "~/.waypost-demo"
_KINDS = ("courses", "videos", "enrolments", "heartbeats", "answers", "activity", "outcomes")


@app.command()
def demo(
    context: typer.Context,
    learners: Annotated[int, typer.Option(min=20, max=100_000, help="The size of the generated school.")] = 600,
) -> None:
    """Try everything on a generated school, in ~/.waypost-demo or an empty --home."""
    from waypost_school import write_school

    chosen = context.obj.options.get("home") or os.environ.get("WAYPOST_HOME")
    node: Node = context.obj.open(list(BUILDERS), home=chosen or _DEFAULT_HOME, port=0, metrics_port=0)
    folder = _school_folder(node, learners)
    tell(f"Generating a school of {learners:,} learners in {folder}")
    files = write_school(folder, learners=learners)
    if not import_paths(node, [files[kind] for kind in _KINDS], ReadOptions()):
        raise typer.Exit(1)
    for trainable in TRAINABLES.values():
        trainable.train(node, None, None)
    _show_next_steps(node.home, _show_a_learner(node))


def _school_folder(node: "Node", learners: int) -> Path:
    """Generated learners must never mix with real ones, nor with those of another generated school."""
    from waypost_catalog.settings import CatalogSettings
    from waypost_log_ingest.settings import LogIngestSettings
    from waypost_runtime.errors import failed_precondition

    if node.settings.server or CatalogSettings().database_url or LogIngestSettings().database_url:
        raise failed_precondition("the demo runs on a folder of its own: leave out --server and the database settings")
    folder = node.home / f"generated-school-{learners}"
    if not folder.exists() and any(node.home.glob("*.sqlite")):
        raise failed_precondition(f"{node.home} holds other data; give the demo an empty folder with --home")
    return folder


def _show_a_learner(node: "Node") -> str:
    """Calls a real server, as an LMS would. Returns the learner's id."""
    import polars as pl

    from waypost.catalog.v1.catalog_pb2 import GetVideoRequest
    from waypost.client import Client
    from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_VIEW, Event
    from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_VIEWINGS, ExportRequest
    from waypost_runtime.server import running

    with running(node, jobs=False) as server, Client(server.address) as client:

        def title(video_id: str) -> str:
            return client.catalog.GetVideo(GetVideoRequest(video_id=video_id)).video.title

        def show_next() -> str:
            videos = client.recommend(learner_id, top=3).recommendations
            for rank, video in enumerate(videos, 1):
                typer.echo(f"  {rank}. {title(video.video_id)}  ({video.score:.0%}; {video.reason})")
            return videos[0].video_id

        export = client.log_ingest.Export(ExportRequest(table=TABLE_VIEWINGS, exclude_staff=True))
        viewings = pl.concat(pl.read_ipc_stream(part.arrow) for part in export)
        newest = viewings.filter(pl.col("end") == pl.col("end").max()).row(0, named=True)
        learner_id: str = newest["learner_id"]
        typer.echo(f'\n{learner_id}, a generated learner, last watched "{title(newest["video_id"])}". Next, over gRPC:')
        first = show_next()
        client.record(Event(kind=EVENT_KIND_VIEW, learner_id=learner_id, video_id=first))
        typer.echo(f'\nThey watch "{title(first)}", and the next call knows:')
        show_next()
    return learner_id


def _show_next_steps(home: Path, learner_id: str) -> None:
    waypost = "waypost" if Path(sys.argv[0]).name == "waypost" else "./waypost"
    typer.echo(
        f"""
Go on from here:
  export WAYPOST_HOME={shlex.quote(str(home))}
  {waypost} recommend {learner_id}
  {waypost} export behaviours --learner {learner_id}
  {waypost} evaluate pal
  {waypost} serve

While it serves, call it with any gRPC client:
  grpcurl -plaintext -d '{{"learner_id": "{learner_id}"}}' 127.0.0.1:50051 waypost.pal.v1.PalService/Recommend
  python -c 'from waypost.client import Client; print(Client().recommend("{learner_id}"))'"""
    )

"""`waypost demo`: the whole product on a generated school."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_cli.importing import import_paths
from waypost_cli.services import BUILDERS
from waypost_cli.training import train_everything
from waypost_runtime.console import tell
from waypost_tables.options import ReadOptions

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()

_DEFAULT_HOME = "~/.waypost-demo"


@app.command()
def demo(
    context: typer.Context,
    learners: Annotated[int, typer.Option(min=20, max=100_000, help="The size of the generated school.")] = 400,
) -> None:
    """Try everything on a generated school, in ~/.waypost-demo or an empty --home."""
    from waypost.client import Client
    from waypost_cli.tour import tour
    from waypost_runtime.server import running
    from waypost_school import write_school

    chosen = context.obj.options.get("home") or os.environ.get("WAYPOST_HOME")
    served = [name for name in BUILDERS if name != "guide"]  # Its port stays free for `waypost serve`.
    node: Node = context.obj.open(served, home=chosen or _DEFAULT_HOME, port=0, metrics_port=0)
    folder = _school_folder(node, learners)
    tell(f"Generating a school of {learners:,} learners in {folder}")
    files = write_school(folder, learners=learners)
    if not import_paths(node, list(files.values()), ReadOptions()):
        raise typer.Exit(1)
    train_everything(node, None)
    with running(node, jobs=False) as server, Client(server.address, timeout=60) as client:
        learner_id, course_id = tour(client)
    _show_next_steps(node.home, learner_id, course_id)
    _offer_pages(context, node, learner_id, course_id)


def _offer_pages(context: typer.Context, node: "Node", learner_id: str, course_id: str) -> None:
    from waypost.guide.v1 import guide_pb2 as pb
    from waypost.guide.v1.guide_pb2_grpc import GuideServiceStub
    from waypost_runtime.server import serve

    typer.echo("\nAnd open the pages; these links last a day:")
    people = {pb.ROLE_LEARNER: (learner_id, ""), pb.ROLE_TEACHER: ("demo", course_id), pb.ROLE_OPERATOR: ("", "")}
    for role, (person_id, course) in people.items():
        request = pb.CreateLinkRequest(role=role, person_id=person_id, course_id=course, minutes=24 * 60)
        typer.echo(f"  {GuideServiceStub(node.channel).CreateLink(request).url}")
    if sys.stdin.isatty() and sys.stdout.isatty() and typer.confirm("\nServe them now, until Ctrl-C?", default=True):
        serve(context.obj.open(list(BUILDERS), home=node.home))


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


def _show_next_steps(home: Path, learner_id: str, course_id: str) -> None:
    waypost = "waypost" if Path(sys.argv[0]).name == "waypost" else "./waypost"
    typer.echo(
        f"""
Go on from here:
  export WAYPOST_HOME={shlex.quote(str(home))}
  {waypost} recommend {learner_id}
  {waypost} mastery {learner_id}
  {waypost} risk --course {course_id} --top 10
  {waypost} quality --surprises
  {waypost} profile
  {waypost} analyze
  {waypost} serve

While it serves, call it with any gRPC client:
  grpcurl -plaintext -d '{{"learner_id": "{learner_id}"}}' 127.0.0.1:50051 waypost.pal.v1.PalService/Recommend
  python -c 'from waypost.client import Client; print(Client().recommend("{learner_id}"))'"""
    )

from typing import TYPE_CHECKING

import typer

from waypost_runtime.console import node_of, tell

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()


@app.command()
def enrich(context: typer.Context) -> None:
    """Bring the catalogue's vectors, concepts and links up to date. `import` and `serve` do so by themselves."""
    if not catch_up(node_of(context)):
        tell("Everything is up to date.")


def after_change(node: "Node") -> None:
    """The content is stored whether or not a model can be had, so a failure here does not fail the command."""
    import grpc

    try:
        catch_up(node)
    except grpc.RpcError as error:
        tell(f"Concepts were not updated: {error.details()}\n`waypost enrich` goes on from here.")


def catch_up(node: "Node") -> bool:
    """Returns whether anything lagged."""
    from tqdm import tqdm

    from waypost.enricher.v1.enricher_pb2 import CatchUpRequest
    from waypost.enricher.v1.enricher_pb2_grpc import EnricherServiceStub

    reports = (report.progress for report in EnricherServiceStub(node.channel).CatchUp(CatchUpRequest()))
    last = next(reports)
    if not (last.videos_waiting or last.questions_waiting):
        return False
    with tqdm(desc="Finding concepts", unit=" items", disable=None, leave=False) as bar:
        for last in reports:
            bar.n = last.videos_done + last.questions_done
            bar.total = bar.n + last.videos_waiting + last.questions_waiting
            bar.refresh()
    tell(f"{last.videos_done:,} videos and {last.questions_done:,} questions have up-to-date concepts")
    return True

from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime.console import node_of

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()
encoder = typer.Typer(help="Choose the model that turns texts into vectors.", no_args_is_help=True)
app.add_typer(encoder, name="encoder")


def ensure_encoder(node: "Node") -> None:
    """Gives the home an encoder, or the one that the settings name, unless another server does the embedding."""
    if node.address_of("embedding") is None:
        from waypost_embedding.publishing import publish_unless_live
        from waypost_embedding.settings import EmbeddingSettings

        publish_unless_live(node.home, EmbeddingSettings().encoder)


@encoder.command()
def publish(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(help="A Hugging Face name or a folder; by default a multilingual MiniLM.")
    ] = None,
) -> None:
    """Export an encoder to ONNX and make it the live one. Prints its version."""
    from waypost_embedding.publishing import publish_unless_live
    from waypost_embedding.settings import DEFAULT_ENCODER, EmbeddingSettings

    node = node_of(context)
    if node.address_of("embedding"):
        raise typer.BadParameter("run this in the embedding server's own home, without --server")
    typer.echo(publish_unless_live(node.home, name or EmbeddingSettings().encoder or DEFAULT_ENCODER))

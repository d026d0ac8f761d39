from typing import Annotated

import typer

from waypost_cli.services import BUILDERS

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    services: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(BUILDERS)}.")] = None,
    host: Annotated[str | None, typer.Option(help="A loopback address; 127.0.0.1 by default.")] = None,
    port: Annotated[int | None, typer.Option(help="The gRPC port; 50051 by default.")] = None,
    metrics_port: Annotated[int | None, typer.Option(help="The Prometheus port; 9464 by default.")] = None,
) -> None:
    """Serve all services over gRPC in one process, or the named ones."""
    from waypost_runtime import server

    names = list(dict.fromkeys(name.replace("-", "_") for name in services or BUILDERS))
    for name in names:
        if name not in BUILDERS:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(BUILDERS)}")
    server.serve(context.obj.open(names, host=host, port=port, metrics_port=metrics_port))

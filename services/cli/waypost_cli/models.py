from typing import TYPE_CHECKING, Annotated, Any

import typer

from waypost_runtime.console import OutputOption, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from waypost_registry.registry import Registry

app = typer.Typer()
models = typer.Typer(help="List model versions and choose the live one.", no_args_is_help=True)
app.add_typer(models, name="models")


def _registry(context: typer.Context) -> "Registry":
    from waypost_registry.registry import Registry

    return Registry(node_of(context).home)


@models.command("list")
def list_models(context: typer.Context, output: OutputOption = Output.table) -> None:
    """List every version, with its figures on validation data."""
    import polars as pl

    from waypost_tables.writing import write_rows

    registry, time = _registry(context), pl.Datetime("ms", "UTC")
    rows = [
        (
            manifest.version,
            manifest.name,
            manifest.version == registry.live_version(manifest.family),
            manifest.created,
            manifest.data_end,
            [f"{name}={value:.4g}" for name, value in manifest.metrics.items()],
        )
        for manifest in registry.manifests()
    ]
    schema: dict[str, Any] = {
        "model_version": str,
        "name": str,
        "live": bool,
        "created": time,
        "data_end": time,
        "metrics": list[str],
    }
    write_rows([pl.DataFrame(rows, schema, orient="row")], output)


@models.command()
def promote(context: typer.Context, version: Annotated[str, typer.Argument(help="Such as pal-3.")]) -> None:
    """Make a version the live one. Running servers pick it up with their next call."""
    _registry(context).promote(version)
    tell(f"{version} is live")


@models.command()
def rollback(context: typer.Context, family: Annotated[str, typer.Argument(help="Such as pal.")]) -> None:
    """Go back to the version that was live before."""
    tell(f"{_registry(context).rollback(family)} is live")

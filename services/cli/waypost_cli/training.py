"""`waypost train` and `waypost evaluate`, with a command for each model family."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from waypost_cli.importing import import_paths
from waypost_cli.services import TRAINABLES
from waypost_runtime.console import Trainable, node_of, tell
from waypost_tables.options import ReadOptions

if TYPE_CHECKING:
    from datetime import datetime

    from waypost_runtime.node import Node

app = typer.Typer()
train = typer.Typer(help="Train, validate and publish models.", no_args_is_help=True)
evaluate = typer.Typer(help="Measure models beside their baselines.", no_args_is_help=True)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")

_Files = Annotated[list[Path] | None, typer.Argument(help="Files to import first.", exists=True)]
_Until = Annotated[str | None, typer.Option(metavar="TIME", help="Use only events up to this time.")]


def _cutoff(until: str | None) -> "datetime | None":
    from waypost_tables.reading import parse_time

    return parse_time(until, end_of_day=True) if until else None


def _import_first(node: "Node", files: list[Path] | None) -> None:
    if files and not import_paths(node, files, ReadOptions()):
        tell("Nothing was trained. The good rows are stored: train again without the files to use them.")
        raise typer.Exit(1)


def _train_command(trainable: Trainable) -> Callable[..., None]:
    own = {
        name: parameter
        for name, parameter in inspect.signature(trainable.train).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }

    def command(
        *,
        context: typer.Context,
        files: _Files = None,
        model: Annotated[str | None, typer.Option(help="Which of the family's models to train.")] = None,
        until: _Until = None,
        **options: Any,
    ) -> None:
        node, cutoff = node_of(context), _cutoff(until)
        if "files" in own:
            options["files"] = files
        else:
            _import_first(node, files)
        typer.echo(trainable.train(node, model, cutoff, **options))

    # Typer reads a command's options from its signature and annotations.
    parameters = dict(inspect.signature(command).parameters) | own
    del parameters["options"]
    command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    command.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return command


def _for_each_family(work: Callable[[Trainable], object]) -> None:
    """A platform need not have data for every model, but it must have data for one."""
    import grpc

    done = 0
    for family, trainable in TRAINABLES.items():
        tell(f"\n{family}:")
        try:
            work(trainable)
            done += 1
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                raise
            tell(f"Skipped: {error.details()}")
    if not done:
        tell("Error: no model has the data that it needs")
        raise typer.Exit(1)


def train_everything(node: "Node", cutoff: "datetime | None") -> None:
    _for_each_family(lambda trainable: typer.echo(trainable.train(node, None, cutoff)))


@train.command("all")
def train_all(context: typer.Context, files: _Files = None, until: _Until = None) -> None:
    """Every model that has data, each after those that it builds on."""
    node, cutoff = node_of(context), _cutoff(until)
    _import_first(node, files)
    train_everything(node, cutoff)


@evaluate.command("all")
def evaluate_all(context: typer.Context) -> None:
    """Every model that has data, with default options."""
    _for_each_family(lambda trainable: trainable.evaluate(context))


for _family, _trainable in TRAINABLES.items():
    train.command(_family, help=_trainable.help)(_train_command(_trainable))
    evaluate.command(_family)(_trainable.evaluate)

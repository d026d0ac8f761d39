from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from waypost_cli.importing import import_paths
from waypost_cli.services import TRAINABLES
from waypost_runtime.console import node_of, tell
from waypost_tables.options import ReadOptions

app = typer.Typer()
train = typer.Typer(help="Train, validate and publish models.", no_args_is_help=True)
evaluate = typer.Typer(help="Measure models beside their baselines.", no_args_is_help=True)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def _train_command(families: Sequence[str]) -> Callable[..., None]:
    def command(
        context: typer.Context,
        files: Annotated[list[Path] | None, typer.Argument(help="Files to import first.", exists=True)] = None,
        model: Annotated[str | None, typer.Option(help="Which of the family's models to train.")] = None,
        until: Annotated[str | None, typer.Option(metavar="TIME", help="Use only events up to this time.")] = None,
    ) -> None:
        from waypost_tables.reading import parse_time

        node = node_of(context)
        cutoff = parse_time(until, end_of_day=True) if until else None
        if files and not import_paths(node, files, ReadOptions()):
            tell("Nothing was trained. The good rows are stored: train again without the files to use them.")
            raise typer.Exit(1)
        for family in families:
            typer.echo(TRAINABLES[family].train(node, model, cutoff))

    return command


@evaluate.command("all")
def evaluate_all(context: typer.Context) -> None:
    """Every model, with default options."""
    for family, trainable in TRAINABLES.items():
        tell(f"{family}:")
        trainable.evaluate(context)


train.command("all", help="Every model, each after those that it builds on.")(_train_command(list(TRAINABLES)))
for _family, _trainable in TRAINABLES.items():
    train.command(_family, help=_trainable.help)(_train_command([_family]))
    evaluate.command(_family)(_trainable.evaluate)

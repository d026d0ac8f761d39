"""What the services' commands share. Light to import, because `waypost --help` loads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_tables.options import Output

if TYPE_CHECKING:
    from waypost_runtime.node import Node

_SHOWN_REJECTS = 100

OutputOption = Annotated[Output, typer.Option(help="How to print the rows.")]
ModelOption = Annotated[str, typer.Option(help="A model version or name, in place of the live one.")]


@dataclass(frozen=True)
class Trainable:
    """A model family's part in `waypost train` and `waypost evaluate`."""

    help: str
    train: Callable[..., str]
    """Takes the node, --model and --until; trains, validates and publishes; returns the new version.

    Its keyword-only parameters become options of the command. One named `files` gets the command's files, which
    are otherwise imported first. Too little data is a FAILED_PRECONDITION, which `train all` passes over.
    """
    evaluate: Callable[..., None]
    """A Typer command."""


def node_of(context: typer.Context) -> "Node":
    """The node for the command's --home or --server."""
    node: Node = context.obj.node()
    return node


def tell(message: str) -> None:
    """Progress and warnings go to standard error, so that standard output holds only results."""
    typer.echo("".join(char if char.isprintable() or char == "\n" else "?" for char in message), err=True)


def tell_rejects(path: Path, lines_and_causes: Sequence[tuple[int, str]], total: int) -> None:
    shown = lines_and_causes[:_SHOWN_REJECTS]
    for line, cause in shown:
        tell(f"{path}, line {line}: {cause}")
    if total > len(shown):
        tell(f"{path}: and {total - len(shown):,} more")

import sys
from typing import Any

import typer
from typer.core import TyperOption

from waypost_cli import demo, importing, models, serving, training
from waypost_cli.services import COMMANDS
from waypost_cli.target import Target
from waypost_runtime.console import tell
from waypost_tables.options import TableError

app = typer.Typer(
    help="Waypost: learning events in, next videos out. Start with `waypost demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the start-up time.
    pretty_exceptions_enable=False,
)
for commands in (demo.app, importing.app, training.app, serving.app, models.app, *COMMANDS):
    app.add_typer(commands)


def main(arguments: list[str] | None = None) -> None:
    command = typer.main.get_command(app)
    _add_target_options(command)
    try:
        with Target() as target:
            command(arguments, prog_name="waypost", obj=target)
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        tell(f"Error: {message}")
        sys.exit(1)


def _add_target_options(command: Any) -> None:
    """Lets --home and --server stand before or after any command's name."""

    def remember(context: Any, option: Any, value: str | None) -> None:
        if value is not None:
            context.obj.options[option.name] = value

    for name, metavar, text in (
        ("--home", "DIR", "The data folder: WAYPOST_HOME, or ~/.waypost."),
        ("--server", "HOST:PORT", "Call this server in place of the data folder."),
    ):
        command.params.append(
            TyperOption(param_decls=[name], metavar=metavar, help=text, callback=remember, expose_value=False)
        )
    for subcommand in getattr(command, "commands", {}).values():
        _add_target_options(subcommand)


def _explain(error: Exception) -> str | None:
    """The message for a failure that the user can mend; None for a bug, which keeps its traceback."""
    import grpc
    from pydantic import ValidationError

    match error:
        case grpc.RpcError():
            return error.details()
        case ValidationError():
            return "; ".join(f"setting {'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        case TableError() | OSError():
            return str(error)
    return None

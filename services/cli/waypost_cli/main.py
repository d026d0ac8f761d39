import sys
from typing import Any

import typer

from waypost_cli import demo, importing, models, serving, training
from waypost_cli.services import COMMANDS
from waypost_cli.target import Target
from waypost_runtime.console import tell
from waypost_tables.options import TableError

app = typer.Typer(
    help="Waypost: learning events in; next videos, mastery, dropout risk, concepts and Bloom levels out.\n\n"
    "Start with `waypost demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the start-up time.
    pretty_exceptions_enable=False,
)
for commands in (demo.app, importing.app, training.app, serving.app, models.app, *COMMANDS):
    app.add_typer(commands)


def main(arguments: list[str] | None = None) -> None:
    command = typer.main.get_command(app)
    _share_options(command, command.params)
    try:
        with Target() as target:
            command(arguments, prog_name="waypost", obj=target)
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        tell(f"Error: {message}")
        sys.exit(1)


def _remember(context: typer.Context, option: typer.CallbackParam, value: str | None) -> None:
    if value is not None:
        context.obj.options[option.name] = value


def _target_option(metavar: str, text: str) -> Any:
    return typer.Option(None, metavar=metavar, help=text, callback=_remember, expose_value=False)


@app.callback()
def _target_options(
    home: str | None = _target_option("DIR", "The data folder: WAYPOST_HOME, or ~/.waypost."),
    server: str | None = _target_option("HOST:PORT", "Call this server in place of the data folder."),
) -> None:
    pass


def _share_options(group: Any, options: list[Any]) -> None:
    """Lets --home and --server stand after any command's name, too."""
    for command in getattr(group, "commands", {}).values():
        command.params += options
        _share_options(command, options)


def _explain(error: Exception) -> str | None:
    """The message for a failure that the user can mend; None for a bug, which keeps its traceback."""
    import grpc
    from pydantic import ValidationError

    match error:
        case grpc.RpcError():
            return error.details()
        case ValidationError():
            return "; ".join(f"setting {'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        case UnicodeEncodeError():
            return f"{error.object!a} is not valid text"
        case TableError() | OSError():
            return str(error)
    return None

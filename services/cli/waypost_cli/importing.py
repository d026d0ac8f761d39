"""`waypost import`: finds the files, and hands each to the service that owns its kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_catalog import commands as catalog
from waypost_log_ingest import commands as log_ingest
from waypost_runtime.console import node_of, tell
from waypost_tables.options import ReadOptions, TableError

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".ndjson", ".parquet", ".xlsx", ".log", ".gz", ".bz2", ".xz", ".zst")


@app.command("import")
def import_command(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Tables, event logs, or folders of them.", exists=True)],
    kind: Annotated[str | None, typer.Option(help="The tables' kind, where their columns do not tell.")] = None,
    renames: Annotated[
        list[str] | None, typer.Option("--map", metavar="THEIRS=OURS", help="Rename a column; may be repeated.")
    ] = None,
    time_zone: Annotated[str | None, typer.Option(help="For times without one, such as Europe/Paris.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 03/04/2026.")] = None,
    decimal_comma: Annotated[
        bool | None, typer.Option("--decimal-comma/--decimal-point", help="How to read 1,234.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="For text that is not Unicode, such as cp1252.")] = None,
    source: Annotated[str, typer.Option(help="The site's name; its learners are stored as SOURCE:ID.")] = "",
    append: Annotated[bool, typer.Option("--append", help="Rows without times follow the stored ones.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Rows without times replace the stored ones.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip unchanged files that the last import finished.")
    ] = False,
) -> None:
    """Store courses, videos and learners' events. Importing a file again changes nothing.

    Good rows are kept even if others are bad; the exit status is then 1.
    """
    if replace and (append or resume):
        raise typer.BadParameter("--replace goes with neither --append nor --resume")
    if any("=" not in rename for rename in renames or ()):
        raise typer.BadParameter("write it as THEIRS=OURS", param_hint="--map")
    names = {theirs: ours for theirs, _, ours in (rename.rpartition("=") for rename in renames or ())}
    options = ReadOptions(kind, names, time_zone, day_first, encoding, decimal_comma)
    untimed: log_ingest.Untimed = "append" if append else "replace" if replace else "refuse"
    if not import_paths(node_of(context), paths, options, source, untimed, resume):
        raise typer.Exit(1)


def import_paths(
    node: "Node",
    paths: Sequence[Path],
    options: ReadOptions,
    source: str = "",
    untimed: log_ingest.Untimed = "refuse",
    resume: bool = False,
) -> bool:
    """Content goes before events. Returns whether every row of every file was good."""
    from waypost_cli.journal import Journal

    journal = Journal(node.home / "import.journal", f"{options} {source} {node.settings.server}", resume)
    event_import = log_ingest.EventImport(node, options, source, untimed)
    content, events, clean = [], [], True
    for path in _files(paths):
        if journal.has(path):
            tell(f"{path}: imported before")
            continue
        try:
            table = log_ingest.table_unless_events(path, options)
            if table is None:
                events.append(path)
            elif table.kind in catalog.TABLE_KINDS:
                content.append((path, table))
            else:
                raise TableError(f"{path}: no service stores {table.kind}")
        except TableError as error:
            tell(f"Error: {error}")
            clean = False
    for path, table in [*content, *((path, None) for path in events)]:
        try:
            with journal.importing(path):
                if table is None:
                    clean &= not event_import.file(path)
                else:
                    clean &= not catalog.import_content(node, path, table)
        except TableError as error:
            tell(f"Error: {error}")
            clean = False
    return clean


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = [file for file in sorted(path.rglob("*")) if file.is_file() and not _hidden(file.relative_to(path))]
        data = {
            file: None for file in inside if any(suffix.lower().startswith(_DATA_SUFFIXES) for suffix in file.suffixes)
        }
        if not data:
            raise TableError(f"{path}: this folder holds no table or event log")
        for file in inside:
            if file not in data:
                tell(f"{file}: skipped, since it is not named like a table or log")
        files += data
    return files


def _hidden(path: Path) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)

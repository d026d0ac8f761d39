"""`waypost import`: hands each file to the service that owns its kind."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_enricher import commands as enricher
from waypost_log_ingest import commands as log_ingest
from waypost_runtime.console import node_of, tell
from waypost_tables.options import ReadOptions, TableError

if TYPE_CHECKING:
    from waypost_runtime.node import Node

app = typer.Typer()


@app.command("import")
def import_command(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(help="Course exports, subtitles, tables, event logs, or folders.", exists=True)
    ],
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
    course_id: Annotated[
        str, typer.Option(help="An export's id in events, where it differs; or the course of subtitle files.")
    ] = "",
    site_url: Annotated[str, typer.Option(help="The LMS's address, for the links of an Open edX export.")] = "",
    enrich: Annotated[bool, typer.Option(help="Then find the concepts of new and changed content.")] = True,
) -> None:
    """Store courses and learners' events. Importing a file again changes nothing.

    Good rows are kept even if others are bad; the exit status is then 1.
    """
    if replace and (append or resume):
        raise typer.BadParameter("--replace goes with neither --append nor --resume")
    if any("=" not in rename for rename in renames or ()):
        raise typer.BadParameter("write it as THEIRS=OURS", param_hint="--map")
    if site_url and not site_url.startswith(("http://", "https://")):
        raise typer.BadParameter("write it as https://lms.example.org", param_hint="--site-url")
    names = {theirs: ours for theirs, _, ours in (rename.rpartition("=") for rename in renames or ())}
    options = ReadOptions(kind, names, time_zone, day_first, encoding, decimal_comma)
    untimed: log_ingest.Untimed = "append" if append else "replace" if replace else "refuse"
    node = node_of(context)
    if not import_paths(
        node, paths, options, source, untimed, resume, course_id=course_id, site_url=site_url, enrich=enrich
    ):
        raise typer.Exit(1)


def import_paths(
    node: "Node",
    paths: Sequence[Path],
    options: ReadOptions,
    source: str = "",
    untimed: log_ingest.Untimed = "refuse",
    resume: bool = False,
    *,
    course_id: str = "",
    site_url: str = "",
    enrich: bool = True,
) -> bool:
    """Exports go first, then the tables and subtitles that add to them, then events. Returns whether all was good."""
    from waypost_catalog.importing.files import ContentImport
    from waypost_cli.finding import find_files
    from waypost_cli.journal import Journal

    journal = Journal(
        node.home / "import.journal", f"{options} {source} {course_id} {site_url} {node.settings.server}", resume
    )
    found = find_files(paths, options)
    if course_id and len(found.exports) != 1 and (found.exports or not found.subtitles):
        raise typer.BadParameter("it goes with one course export, or with subtitle files", param_hint="--course-id")
    content = ContentImport(node.channel, options.encoding, course_id, site_url)
    events = log_ingest.EventImport(node, options, source, untimed)
    # A step without a path reads several files, whose changes the journal cannot see.
    steps: list[tuple[Path | None, Callable[[], bool]]] = []
    steps += [
        (path if path.suffix != ".xml" and path.is_file() else None, partial(content.export, path))
        for path in found.exports
    ]
    steps += [
        (None if "subtitles" in each.columns else each.path, partial(content.table, each)) for each in found.tables
    ]
    steps += [(None, partial(content.subtitles, found.subtitles))] if found.subtitles else []
    steps += [(path, partial(_import_events, events, path)) for path in found.events]
    clean, skipped = found.clean, False
    for path, step in steps:
        if path and journal.has(path):
            tell(f"{path}: imported before")
            skipped = True
            continue
        try:
            with journal.importing(path) if path else nullcontext():
                clean &= step()
        except TableError as error:
            tell(f"Error: {error}")
            clean = False
    if enrich and (content.stored or skipped):
        enricher.after_change(node)
    return clean


def _import_events(events: log_ingest.EventImport, path: Path) -> bool:
    return not events.file(path)

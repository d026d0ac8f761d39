"""The options that every `waypost export` command shares."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_tables.options import Output

if TYPE_CHECKING:
    import polars as pl

CourseOption = Annotated[str, typer.Option(help="Only this course.")]
LearnersOption = Annotated[list[str] | None, typer.Option(help="Only this learner; may be repeated.")]
UntilOption = Annotated[str | None, typer.Option(metavar="TIME", help="Up to and including this time or day.")]
StaffOption = Annotated[bool, typer.Option(help="Include what staff did.")]
PseudonymiseOption = Annotated[bool, typer.Option("--pseudonymise", help="Hide learner ids and free text.")]
FormatOption = Annotated[Output | None, typer.Option(help="By default a table, or what the file's name says.")]
FileOption = Annotated[Path | None, typer.Option(help="Write here in place of standard output.")]


def write(parts: "Iterable[pl.DataFrame]", output: Output | None, file: Path | None) -> None:
    from waypost_tables.writing import write_rows

    by_name = Output.__members__.get(file.suffix[1:].lower(), Output.csv) if file else Output.table
    write_rows(parts, output or by_name, file)

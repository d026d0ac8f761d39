"""Sorts the paths of `waypost import`, and the files in its folders, by what they hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waypost_catalog.importing.files import TABLE_KINDS, export_of, is_unused_part
from waypost_log_ingest.commands import table_unless_events
from waypost_runtime.console import tell
from waypost_tables import subtitles
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.reading import Table

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".ndjson", ".parquet", ".xlsx", ".log", ".gz", ".bz2", ".xz", ".zst")


@dataclass
class Found:
    exports: list[Path] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    subtitles: list[Path] = field(default_factory=list)
    events: list[Path] = field(default_factory=list)
    clean: bool = True  # No file was of an unknown kind.


def find_files(paths: Sequence[Path], options: ReadOptions) -> Found:
    found = Found()
    files = [file for path in paths for file in (_usable_in(path) if path.is_dir() else [path])]
    exports = {file: export for file in files if (export := export_of(file))}
    found.exports = list(dict.fromkeys(exports.values()))
    for file in (file for file in files if file not in exports):
        if is_unused_part(file, found.exports):
            tell(f"{file}: skipped, since Waypost has no use for it")
        elif _is_subtitles(file):
            found.subtitles.append(file)
        else:
            _sort_table(file, options, found)
    # A table with this column says which video each file is for. Their names would say otherwise.
    claimed = {table.path.absolute().parent for table in found.tables if "subtitles" in table.columns}
    named = set(paths)
    found.subtitles = [file for file in found.subtitles if file in named or claimed.isdisjoint(file.absolute().parents)]
    return found


def _sort_table(file: Path, options: ReadOptions, found: Found) -> None:
    try:
        table = table_unless_events(file, options)
        if table is None:
            found.events.append(file)
        elif table.kind in TABLE_KINDS:
            found.tables.append(table)
        else:
            raise TableError(f"{file}: no service stores {table.kind}")
    except TableError as error:
        tell(f"Error: {error}")
        found.clean = False


def _usable_in(folder: Path) -> list[Path]:
    inside = {path: _is_usable(path) for path in _walk(folder)}
    if not any(inside.values()):
        raise TableError(f"{folder}: this folder holds no course export, subtitles, table or event log")
    for path in (path for path, usable in inside.items() if not usable):
        tell(f"{path}: skipped, since it is not named like a course export, subtitles, a table or a log")
    return [path for path, usable in inside.items() if usable]


def _walk(folder: Path) -> Iterator[Path]:
    """An unpacked export counts as one file."""
    if export_of(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path)


def _is_usable(path: Path) -> bool:
    data = any(suffix.lower().startswith(_DATA_SUFFIXES) for suffix in path.suffixes)
    return data or _is_subtitles(path) or export_of(path) is not None


def _is_subtitles(path: Path) -> bool:
    return path.suffix.lower() in subtitles.SUFFIXES

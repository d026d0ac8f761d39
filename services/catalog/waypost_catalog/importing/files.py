"""The catalogue's part of `waypost import`: which files are its own, and what it tells of each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import grpc

from waypost.catalog.v1.catalog_pb2 import Course
from waypost_catalog.content import Item
from waypost_catalog.importing import packages
from waypost_catalog.importing.export import Export
from waypost_catalog.importing.formats import cartridge, mooccubex, moodle, openedx
from waypost_catalog.importing.subtitle_files import import_subtitles
from waypost_catalog.importing.tables import import_table
from waypost_catalog.importing.updating import Updater
from waypost_runtime.console import tell, tell_rejects
from waypost_tables.cells import naming
from waypost_tables.options import TableError
from waypost_tables.reading import Table

TABLE_KINDS = ("courses", "videos", "questions", "prerequisites", "objectives")

_READERS = {"course.xml": openedx.read, "moodle_backup.xml": moodle.read, "imsmanifest.xml": cartridge.read}
_SHOWN_MESSAGES = 100


def export_of(path: Path) -> Path | None:
    """The course export that a path is or belongs to, if any."""
    return path if packages.is_package(path) else mooccubex.data_set_of(path)


def is_unused_part(path: Path, exports: Iterable[Path]) -> bool:
    """Whether this is one of the files of a data set that hold nothing for Waypost."""
    return path.name in mooccubex.UNUSED and any(export in path.absolute().parents for export in exports)


class ContentImport:
    """The files of one command. Each method returns whether all was good, or raises TableError if nothing was."""

    def __init__(self, channel: grpc.Channel, encoding: str | None, course_id: str = "", site_url: str = "") -> None:
        self.stored = False
        self._channel, self._encoding = channel, encoding
        self._course_id, self._site_url = course_id, site_url.rstrip("/")
        self._updater = Updater(channel)

    def table(self, table: Table) -> bool:
        stored, faults = import_table(self._channel, table, self._encoding)
        self.stored |= stored > 0
        tell_rejects(table.path, faults, len(faults))
        tell(f"{table.path}: {stored:,} rows of {table.kind} stored, {len(faults):,} rejected")
        return not faults

    def export(self, path: Path) -> bool:
        export = Export(self._course_id, self._site_url, self._encoding)
        if packages.is_package(path):
            items = _read_package(path, export)
            export.course_id = next(item.course_id for item in items if isinstance(item, Course))
            counts = self._updater.store(items, export)
        elif self._course_id:
            raise TableError(f"{path}: MOOCCubeX names its own courses, so it takes no --course-id")
        else:
            counts = self._updater.store(mooccubex.read(path, export), export)
        self.stored = True
        _tell_messages(f"{path}: ", [*export.notes, *export.faults])
        tell(f"{path}: {_summary(counts, export)}")
        return not export.faults

    def subtitles(self, paths: Sequence[Path]) -> bool:
        export = Export(self._course_id, encoding=self._encoding)
        counts = import_subtitles(self._channel, paths, export)
        self.stored |= counts["file"] > 0
        _tell_messages("", [*export.notes, *export.faults])
        tell(f"{counts['file']:,} of {len(paths):,} subtitle files stored, {counts['new']:,} as new videos")
        return not export.faults


def _read_package(path: Path, export: Export) -> list[Item]:
    """Reads to the end first, so that an export which proves unusable changes nothing."""
    with naming(path), packages.open_package(path) as package:
        try:
            return list(_READERS[package.marker](package, export))
        except (packages.FileError, UnicodeError) as error:
            raise TableError(str(error)) from error


def _summary(counts: Counter[str], export: Export) -> str:
    kinds = ["video", "question", "objective", "prerequisite"]
    held = ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in kinds if counts[kind])
    courses = f"course {export.course_id}" if export.course_id else f"{counts['course']:,} courses"
    remarks = {
        "closed to learners": counts["closed"],
        "copied from an earlier run": counts["inherited"],
        "no longer in the course, and now closed": counts["withdrawn"],
        "faults": len(export.faults),
    }
    told = "".join(f"; {count:,} {what}" for what, count in remarks.items() if count)
    return (
        f"{courses} stored with {held or 'no videos or questions'}{told}{'; nothing changed' * (not counts['changed'])}"
    )


def _tell_messages(prefix: str, messages: Sequence[str]) -> None:
    for message in messages[:_SHOWN_MESSAGES]:
        tell(prefix + message)
    if len(messages) > _SHOWN_MESSAGES:
        tell(f"{prefix}and {len(messages) - _SHOWN_MESSAGES:,} more")

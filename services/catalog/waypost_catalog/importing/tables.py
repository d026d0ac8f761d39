"""Sends a table of courses, videos, questions, prerequisites or objectives to the catalogue."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc

from waypost.catalog.v1.catalog_pb2 import (
    Course,
    GroupChoice,
    Objective,
    Placement,
    Prerequisite,
    Question,
    Restriction,
    Subtitles,
    Video,
)
from waypost_catalog.content import Item
from waypost_catalog.importing.languages import split_language
from waypost_catalog.importing.sending import Sender, track_of
from waypost_runtime.errors import ServiceError
from waypost_tables.options import TableError
from waypost_tables.reading import Table
from waypost_tables.subtitles import read_subtitles

Row = dict[str, Any]

_RULES = ("hidden", "close_time", "access_groups")


def import_table(channel: grpc.Channel, table: Table, encoding: str | None = None) -> tuple[int, list[tuple[int, str]]]:
    """Returns how many rows were stored, and the line and cause of each fault."""
    sender, reader = Sender(channel), _RowReader(table, encoding)
    stored, faults = 0, reader.faults
    for rows in table.batches():
        faults += [(reject.line, reject.cause) for reject in rows.rejects]
        for row in rows.frame.iter_rows(named=True):
            try:
                sender.add(*reader.items(row))
                stored += 1
            except ServiceError as error:
                faults.append((row["line"], error.details()))
            sender.flush_if_full()
    sender.flush()
    return stored, sorted(faults)


class _RowReader:
    def __init__(self, table: Table, encoding: str | None) -> None:
        self.faults: list[tuple[int, str]] = []
        self._kind = table.kind
        self._folder = table.path.parent.resolve()
        self._encoding = encoding
        self._concepts: dict[str, list[str]] = {}

    def items(self, row: Row) -> list[Item]:
        match self._kind:
            case "courses":
                fields = _cells(row, "course_id", "title", "discipline")
                return [Course(**fields, start_time=row.get("start"), end_time=row.get("end"))]
            case "videos":
                video = Video(
                    **_cells(row, "video_id", "title", "duration", "text", "clip_start", "clip_end"),
                    concepts=self._all_concepts(row["video_id"], row),
                    placements=_placements(row),
                    subtitles=self._subtitles(row),
                )
                named = row.get("course_id") and row.get("course_title")
                return [video, Course(course_id=row["course_id"], title=row["course_title"])] if named else [video]
            case "questions":
                question = Question(
                    **_cells(row, "question_id", "video_id", "test_id", "unit", "text", "passage", "options"),
                    difficulty=row.get("difficulty"),
                    concepts=self._all_concepts(row["question_id"], row),
                    placements=_placements(row),
                )
                return [question]
            case "prerequisites":
                return [Prerequisite(**_cells(row, "concept", "requires"))]
            case _:
                return [Objective(**_cells(row, "course_id", "text", "levels"))]

    def _all_concepts(self, item_id: str, row: Row) -> list[str]:
        """A table may give an item's concepts a row each."""
        if not row.get("concepts"):
            return []
        concepts = self._concepts[item_id] = list(dict.fromkeys([*self._concepts.get(item_id, ()), *row["concepts"]]))
        return concepts

    def _subtitles(self, row: Row) -> Iterator[Subtitles]:
        """A file that cannot be read is a fault of the row, whose video is stored all the same."""
        for path in self._paths(row.get("subtitles") or ""):
            try:
                if not path.resolve().is_relative_to(self._folder):
                    raise TableError(f"{path} is not inside the table's folder")
                if not path.is_file():
                    raise TableError(f"there is no file {path}")
                transcript = read_subtitles(path, self._encoding)
            except (TableError, OSError, RuntimeError) as error:  # The last is a loop of links.
                self.faults.append((row["line"], f"subtitles left out: {error}"))
                continue
            self.faults += [(row["line"], f"{path}, line {line}: {cause}") for line, cause in transcript.rejects]
            if transcript.cues:
                yield track_of(transcript.cues, split_language(path.name)[1])

    def _paths(self, cell: str) -> list[Path]:
        return [self._folder / name.strip().replace("\\", "/") for name in cell.split(";") if name.strip()]


def _placements(row: Row) -> list[Placement]:
    if not any(row.get(column) for column in ("course_id", "url", "release_time")) and row.keys().isdisjoint(_RULES):
        return []
    placement = Placement(**_cells(row, "course_id", "chapter", "unit", "position", "url", "release_time"))
    if any(column in row for column in _RULES):
        groups = [GroupChoice(group_ids=row["access_groups"])] if row.get("access_groups") else []
        placement.restriction.CopyFrom(
            Restriction(closed=bool(row.get("hidden")), close_time=row.get("close_time"), groups=groups)
        )
    return [placement]


def _cells(row: Row, *columns: str) -> Row:
    return {column: row[column] for column in columns if column in row}

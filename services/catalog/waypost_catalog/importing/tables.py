"""Sends a table of courses, videos, questions, prerequisites or objectives to the catalogue."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc

from waypost.catalog.v1.catalog_pb2 import (
    Course,
    Objective,
    Placement,
    Prerequisite,
    Question,
    Restriction,
    Subtitles,
    Video,
)
from waypost.catalog_mirror import CatalogMirror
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
    sender, reader = Sender(channel), _RowReader(channel, table, encoding)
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
    def __init__(self, channel: grpc.Channel, table: Table, encoding: str | None) -> None:
        self.faults: list[tuple[int, str]] = []
        self._channel = channel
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
                    placements=self._placements(row["video_id"], row),
                    subtitles=self._subtitles(row),
                )
                named = row.get("course_id") and row.get("course_title")
                return [video, Course(course_id=row["course_id"], title=row["course_title"])] if named else [video]
            case "questions":
                question = Question(
                    **_cells(row, "question_id", "video_id", "test_id", "unit", "text", "passage", "options"),
                    difficulty=row.get("difficulty"),
                    concepts=self._all_concepts(row["question_id"], row),
                    placements=self._placements(row["question_id"], row),
                )
                return [question]
            case "prerequisites":
                return [Prerequisite(concept=_concept(row["concept"]), requires=_concept(row["requires"]))]
            case _:
                return [Objective(**_cells(row, "course_id", "text", "levels"))]

    def _all_concepts(self, item_id: str, row: Row) -> list[str]:
        """A table may give an item's concepts a row each."""
        if not row.get("concepts"):
            return []
        names = [*self._concepts.get(item_id, ()), *map(_concept, row["concepts"])]
        self._concepts[item_id] = list(dict.fromkeys(names))
        return self._concepts[item_id]

    def _placements(self, item_id: str, row: Row) -> list[Placement]:
        """A row without a course holds for all of the item's courses."""
        cells = _cells(row, "course_id", "chapter", "unit", "position", "url", "release_time")
        if row.keys().isdisjoint(_RULES):
            return [Placement(**cells)] if any(map(row.get, ("course_id", "url", "release_time"))) else []
        stored = (self._stored.videos if self._kind == "videos" else self._stored.questions).get(item_id)
        held = {place.course_id: place.restriction for place in stored.placements} if stored else {}
        elsewhere = held.get("", Restriction())
        return [
            Placement(
                **dict[str, Any](cells, course_id=course_id),
                restriction=_restricted(held.get(course_id, elsewhere), row),
            )
            for course_id in ([row["course_id"]] if row.get("course_id") else list(held) or [""])
        ]

    @cached_property
    def _stored(self) -> CatalogMirror:
        mirror = CatalogMirror(self._channel, only_videos=self._kind == "videos")
        mirror.refresh()
        return mirror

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


def _restricted(stored: Restriction, row: Row) -> Restriction:
    """Each column sets or lifts its own rule. The other rules, which an export may have brought, stay."""
    rules = Restriction(
        closed=bool(row.get("hidden", stored.closed)),
        close_time=row.get("close_time", stored.close_time if stored.HasField("close_time") else None),
        groups=None if "access_groups" in row else stored.groups,
        after_video_ids=stored.after_video_ids,
    )
    if row.get("access_groups"):
        rules.groups.add(group_ids=row["access_groups"])
    return rules


def _concept(name: str) -> str:
    """Text copied from a page may have no-break spaces, which would make another concept of it."""
    return " ".join(name.split())


def _cells(row: Row, *columns: str) -> Row:
    return {column: row[column] for column in columns if column in row}

"""Sends a table of courses or videos to the catalogue."""

from collections.abc import Iterator
from typing import Any

import grpc

from waypost.catalog.v1.catalog_pb2 import Course, Placement, UpsertRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_catalog.content import check_id, check_size, check_video
from waypost_runtime.errors import ServiceError
from waypost_tables.reading import Table

_CALL_ITEMS = 5000
_CALL_BYTES = 8 * 2**20


def import_table(channel: grpc.Channel, table: Table) -> tuple[int, list[tuple[int, str]]]:
    """Returns how many rows were stored, and the line and cause of each that was not."""
    catalog = CatalogServiceStub(channel)
    stored, rejects = 0, []
    request, size = UpsertRequest(), 0
    for rows in table.batches():
        rejects += [(reject.line, reject.cause) for reject in rows.rejects]
        for row in rows.frame.iter_rows(named=True):
            try:
                items = list(_video_row(row) if table.kind == "videos" else _course_row(row))
                for item in items:
                    check_size(item)
            except ServiceError as error:
                rejects.append((row["line"], error.details()))
                continue
            stored += 1
            request.courses.extend(item for item in items if isinstance(item, Course))
            request.videos.extend(item for item in items if isinstance(item, Video))
            size += sum(item.ByteSize() for item in items)
            if len(request.courses) + len(request.videos) >= _CALL_ITEMS or size >= _CALL_BYTES:
                catalog.Upsert(request)
                request, size = UpsertRequest(), 0
    catalog.Upsert(request)
    return stored, sorted(rejects)


def _course_row(row: dict[str, Any]) -> Iterator[Course]:
    check_id("course_id", row["course_id"])
    yield Course(
        **_cells(row, "course_id", "title", "discipline"), start_time=row.get("start"), end_time=row.get("end")
    )


def _video_row(row: dict[str, Any]) -> Iterator[Course | Video]:
    video = Video(**_cells(row, "video_id", "title", "duration", "text", "concepts", "clip_start", "clip_end"))
    if course_id := row.get("course_id"):
        video.placements.append(Placement(**_cells(row, "course_id", "chapter", "position", "url", "release_time")))
        if row.get("course_title"):
            yield Course(course_id=course_id, title=row["course_title"])
    check_video(video)
    yield video


def _cells(row: dict[str, Any], *columns: str) -> dict[str, Any]:
    return {column: row.get(column) for column in columns}

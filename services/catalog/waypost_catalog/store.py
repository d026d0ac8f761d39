"""Courses and videos in the database."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

import polars as pl

from waypost.catalog.v1.catalog_pb2 import Course, ListChangesResponse, Video
from waypost_catalog.content import check_id, check_size, check_video, overwrite
from waypost_storage.database import Database, Transaction

Item = TypeVar("Item", Course, Video)

_PAGE_ITEMS = 5000
_PAGE_BYTES = 3 * 2**20  # Under gRPC clients' default limit of 4 MiB.
_KINDS = {Course: "course", Video: "video"}


class CatalogStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: type[Item], item_id: str) -> Item | None:
        with self._database.reading() as transaction:
            return _load(transaction, kind, [item_id]).get(item_id)

    def upsert(self, courses: Sequence[Course], videos: Sequence[Video]) -> int:
        for course in courses:
            check_id("course_id", course.course_id)
        for video in videos:
            check_video(video)
        implied = {placement.course_id: None for video in videos for placement in video.placements}
        courses = [*courses, *(Course(course_id=course_id) for course_id in implied)]
        with self._database.writing() as transaction:
            changed = _update(transaction, Course, [(course.course_id, course) for course in courses])
            return changed + _update(transaction, Video, [(video.video_id, video) for video in videos])

    def delete(self, course_ids: Sequence[str], video_ids: Sequence[str]) -> int:
        for video_id in video_ids:
            check_id("video_id", video_id)
        with self._database.writing() as transaction:
            courses = _load(transaction, Course, course_ids)
            videos: dict[str, Video | None] = {}
            if courses:
                sql = "SELECT body FROM catalog_items WHERE kind = 'video' AND body IS NOT NULL"
                for video in (Video.FromString(body) for (body,) in transaction.rows(sql)):
                    kept = [placement for placement in video.placements if placement.course_id not in courses]
                    if len(kept) < len(video.placements):
                        del video.placements[:]
                        video.placements.extend(kept)
                        videos[video.video_id] = video if kept else None
            videos.update(dict.fromkeys(video_ids))
            gone = _load(transaction, Video, [video_id for video_id, video in videos.items() if video is None])
            _save(transaction, Course, dict.fromkeys(courses))
            _save(transaction, Video, videos)
            return len(courses) + len(gone)

    def changes(self, after: int, omit_text: bool) -> ListChangesResponse:
        with self._database.reading() as transaction:
            sizes = transaction.rows(
                "SELECT revision, size FROM catalog_items WHERE revision > :after ORDER BY revision LIMIT :limit",
                after=after,
                limit=_PAGE_ITEMS,
            )
            if not sizes:
                return ListChangesResponse(cursor=str(after) if after else "")
            totals = accumulate(size for _, size in sizes)
            last = sizes[max(sum(total <= _PAGE_BYTES for total in totals), 1) - 1][0]
            rows = transaction.rows(
                "SELECT kind, item_id, body FROM catalog_items WHERE revision > :after AND revision <= :last"
                " ORDER BY revision",
                after=after,
                last=last,
            )
        page = ListChangesResponse(cursor=str(last), more=last < sizes[-1][0] or len(sizes) == _PAGE_ITEMS)
        for kind, item_id, body in rows:
            if body is None:
                (page.deleted_course_ids if kind == "course" else page.deleted_video_ids).append(item_id)
            elif kind == "course":
                page.courses.add().ParseFromString(body)
            else:
                video = page.videos.add()
                video.ParseFromString(body)
                if omit_text:
                    video.ClearField("text")
        return page


def _load(transaction: Transaction, kind: type[Item], item_ids: Iterable[str]) -> dict[str, Item]:
    rows = transaction.rows(
        "SELECT item_id, body FROM catalog_items WHERE kind = :kind AND item_id = ANY(:ids) AND body IS NOT NULL",
        kind=_KINDS[kind],
        ids=list(item_ids),
    )
    return {item_id: kind.FromString(body) for item_id, body in rows}


def _update(transaction: Transaction, kind: type[Item], updates: Sequence[tuple[str, Item]]) -> int:
    items = _load(transaction, kind, (item_id for item_id, _ in updates))
    before = {item_id: item.SerializeToString() for item_id, item in items.items()}
    for item_id, update in updates:
        overwrite(items.setdefault(item_id, kind()), update)
    changed = {item_id: item for item_id, item in items.items() if item.SerializeToString() != before.get(item_id)}
    for item in changed.values():
        check_size(item)
    _save(transaction, kind, changed)
    return len(changed)


def _save(transaction: Transaction, kind: type[Item], items: Mapping[str, Item | None]) -> None:
    """None deletes an item."""
    if not items:
        return
    newest = transaction.value("SELECT max(revision) FROM catalog_items") or 0
    bodies = [None if item is None else item.SerializeToString() for item in items.values()]
    rows = pl.DataFrame({"item_id": list(items), "body": pl.Series(bodies, dtype=pl.Binary)}).with_columns(
        kind=pl.lit(_KINDS[kind]),
        revision=pl.int_range(pl.len()) + newest + 1,
        size=pl.col("body").bin.size().fill_null(pl.col("item_id").str.len_bytes()),
    )
    transaction.upsert(
        "catalog_items",
        rows,
        "(kind, item_id) DO UPDATE SET revision = excluded.revision, body = excluded.body, size = excluded.size",
    )

"""The catalogue in the database: a row for each item, which holds its protobuf message."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import polars as pl

from waypost.catalog.v1.catalog_pb2 import (
    Annotations,
    Course,
    ListChangesResponse,
    Objective,
    Prerequisite,
    Question,
    Video,
)
from waypost_catalog.content import Item, check, check_id, check_size, courses_of, key_of, updated, without_courses
from waypost_storage.database import Database, Transaction

Kind = TypeVar("Kind", bound=Item)

_PAGE_ITEMS = 5000
_PAGE_BYTES = 3 * 2**20  # Under gRPC clients' default limit of 4 MiB.
_ROW_BYTES = 64  # What a row may add to a page beyond its stored bytes.
_NAMES: dict[type, str] = {kind: kind.__name__.lower() for kind in (Course, Video, Question, Prerequisite, Objective)}
_TEXT_FIELDS: dict[type[Item], tuple[str, ...]] = {
    Video: ("text", "subtitles"),
    Question: ("text", "passage", "options"),
}


class _Row(NamedTuple):
    body: bytes
    texts: bytes
    deleted: bool = False


class CatalogStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: type[Kind], keys: Iterable[str]) -> dict[str, Kind]:
        with self._database.reading() as transaction:
            return _parsed(kind, _load(transaction, kind, keys))

    def upsert(self, items: Sequence[Item]) -> int:
        updates: dict[type[Item], list[Item]] = {kind: [] for kind in _NAMES}
        for item in items:
            check(item)
            updates[type(item)].append(item)
        implied = {course_id: None for item in items for course_id in courses_of(item)}
        updates[Course] += [Course(course_id=course_id) for course_id in implied]
        with self._database.writing() as transaction:
            return sum(_update(transaction, kind, of_kind) for kind, of_kind in updates.items() if of_kind)

    def annotate(self, videos: Mapping[str, Annotations], questions: Mapping[str, Annotations]) -> int:
        with self._database.writing() as transaction:
            return _annotate(transaction, Video, videos) + _annotate(transaction, Question, questions)

    def delete(self, items: Sequence[Item]) -> int:
        """Each item needs only the fields that name it."""
        gone: dict[type[Item], dict[str, Item]] = {kind: {} for kind in _NAMES}
        for item in items:
            check_id(f"{_NAMES[type(item)]}_id", key_of(item))
            gone[type(item)][key_of(item)] = item
        with self._database.writing() as transaction:
            if course_ids := set(_load(transaction, Course, gone[Course])):
                for kind in (Video, Question, Objective):
                    gone[kind] |= _take_out(transaction, kind, course_ids)
            return sum(_delete(transaction, kind, of_kind) for kind, of_kind in gone.items())

    def changes(self, after: int, omit_text: bool, only_videos: bool, omit_videos: bool) -> ListChangesResponse:
        chosen = "FROM catalog_items WHERE revision > :after" + (" AND kind IN ('course', 'video')" * only_videos)
        chosen += " AND kind <> 'video'" * omit_videos
        texts = "''" if omit_text else "texts"
        with self._database.reading() as transaction:
            newest = _newest(transaction)
            if newest <= after:
                return ListChangesResponse(cursor=str(after) if after else "")
            sizes = transaction.rows(
                f"SELECT revision, length(item_id), length(body), length({texts}) {chosen} ORDER BY revision LIMIT :n",
                after=after,
                n=_PAGE_ITEMS,
            )
            totals = accumulate(_ROW_BYTES + key + (body or 0) + (text or 0) for _, key, body, text in sizes)
            fitting = max(sum(total <= _PAGE_BYTES for total in totals), 1)
            last = sizes[fitting - 1][0] if fitting < len(sizes) or fitting == _PAGE_ITEMS else newest
            rows = transaction.rows(
                f"SELECT kind, item_id, deleted, body, {texts} {chosen} AND revision <= :last ORDER BY revision",
                after=after,
                last=last,
            )
        page = ListChangesResponse(cursor=str(last), more=last < newest)
        lists = {name: getattr(page, f"{name}s") for name in _NAMES.values()}
        for name, item_id, deleted, body, text in rows:
            if not deleted:
                lists[name].add().MergeFromString(body + text if text else body)
            elif body:
                getattr(page, f"deleted_{name}s").add().MergeFromString(body)
            else:
                getattr(page, f"deleted_{name}_ids").append(item_id)
        return page


def _newest(transaction: Transaction) -> int:
    return transaction.value("SELECT max(revision) FROM catalog_items") or 0


def _load(transaction: Transaction, kind: type, keys: Iterable[str]) -> dict[str, _Row]:
    rows = transaction.rows(
        "SELECT item_id, body, texts FROM catalog_items WHERE kind = :kind AND item_id = ANY(:ids) AND NOT deleted",
        kind=_NAMES[kind],
        ids=[key for key in keys if "\0" not in key],
    )
    return {key: _Row(body, texts or b"") for key, body, texts in rows}


def _parsed(kind: type[Kind], rows: Mapping[str, _Row]) -> dict[str, Kind]:
    items = {key: kind() for key in rows}
    for key, row in rows.items():
        items[key].MergeFromString(row.body + row.texts)
    return items


def _row(item: Item) -> _Row:
    """Takes the texts out of the item."""
    if type(item) not in _TEXT_FIELDS:
        return _Row(item.SerializeToString(), b"")
    texts = {field.name: value for field, value in item.ListFields() if field.name in _TEXT_FIELDS[type(item)]}
    serialized = type(item)(**texts).SerializeToString() if texts else b""
    for name in texts:
        item.ClearField(name)  # type: ignore[arg-type]
    return _Row(item.SerializeToString(), serialized)


def _update(transaction: Transaction, kind: type[Item], updates: Sequence[Item]) -> int:
    keys = list(map(key_of, updates))
    before = _load(transaction, kind, keys)
    items = _parsed(kind, before)
    for key, update in zip(keys, updates, strict=True):
        items[key] = updated(items.get(key), update)
    return _save_changed(transaction, kind, items, before)


def _annotate(transaction: Transaction, kind: type[Video | Question], annotations: Mapping[str, Annotations]) -> int:
    before = _load(transaction, kind, sorted(annotations))
    items = _parsed(kind, before)
    for key, item in items.items():
        item.annotations.CopyFrom(annotations[key])
    return _save_changed(transaction, kind, items, before)


def _take_out(transaction: Transaction, kind: type[Item], course_ids: set[str]) -> dict[str, Item]:
    """Takes items out of these courses, and returns those that no other course holds."""
    sql = "SELECT item_id, body FROM catalog_items WHERE kind = :kind AND NOT deleted"
    bodies = transaction.rows(sql, kind=_NAMES[kind])
    held = [key for key, body in bodies if not course_ids.isdisjoint(courses_of(kind.FromString(body)))]
    before = _load(transaction, kind, held)
    items = _parsed(kind, before)
    kept = {key: rest for key, item in items.items() if (rest := without_courses(item, course_ids))}
    _save_changed(transaction, kind, kept, before)
    return {key: item for key, item in items.items() if key not in kept}


def _delete(transaction: Transaction, kind: type[Item], items: Mapping[str, Item]) -> int:
    stored = _load(transaction, kind, items)
    # Videos and questions may be known from events alone, and deleting those keeps them from being offered.
    keys = items if kind in (Video, Question) else stored
    named_by_body = kind in (Prerequisite, Objective)
    _save(transaction, kind, {key: _Row(stored[key].body if named_by_body else b"", b"", True) for key in keys})
    return len(stored)


def _save_changed(
    transaction: Transaction, kind: type[Item], items: Mapping[str, Item], before: Mapping[str, _Row]
) -> int:
    for item in items.values():
        check_size(item)
    changed = {key: row for key, item in items.items() if (row := _row(item)) != before.get(key)}
    _save(transaction, kind, changed)
    return len(changed)


def _save(transaction: Transaction, kind: type[Item], rows: Mapping[str, _Row]) -> None:
    if not rows:
        return
    bodies, texts, deleted = zip(*rows.values(), strict=True)
    frame = pl.DataFrame({"item_id": list(rows), "body": bodies, "texts": texts, "deleted": deleted}).with_columns(
        kind=pl.lit(_NAMES[kind]), revision=pl.int_range(pl.len()) + _newest(transaction) + 1
    )
    columns = ", ".join(f"{name} = excluded.{name}" for name in ("revision", "body", "texts", "deleted"))
    transaction.upsert("catalog_items", frame, f"(kind, item_id) DO UPDATE SET {columns}")

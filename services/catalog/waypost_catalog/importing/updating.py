"""Lands an export on what is stored: in place, with a rerun's inheritance, and without what the course dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import grpc

from waypost.catalog.v1.catalog_pb2 import (
    Course,
    DeleteRequest,
    ListChangesRequest,
    Objective,
    Placement,
    Question,
    Restriction,
    Video,
)
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_catalog.content import Item, courses_of, key_of
from waypost_catalog.importing.export import Export
from waypost_catalog.importing.sending import Sender
from waypost_runtime.errors import ServiceError

Placed = TypeVar("Placed", Video, Question)

_DELETES_A_CALL = 1000


class Updater:
    """Serves all the exports of one command, so the catalogue is read once."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel
        self._catalog = CatalogServiceStub(channel)
        self._cursor = ""
        self._objectives = defaultdict[str, dict[str, Objective]](dict)  # By course, then by text.
        self._videos, self._questions = _Stored(Video, "video_id"), _Stored(Question, "question_id")

    def store(self, items: Iterable[Item], export: Export) -> Counter[str]:
        """Counts the items of each kind, and those that are `closed`, `inherited`, `withdrawn` and `changed`."""
        self._follow()
        sender, counts = Sender(self._channel), Counter[str]()
        course_ids, objectives = set[str](), set[tuple[str, str]]()
        for item in items:
            if isinstance(item, Video | Question):
                if not (
                    self._videos.fit(item, export) if isinstance(item, Video) else self._questions.fit(item, export)
                ):
                    continue
                counts["closed"] += any(placement.restriction.closed for placement in item.placements)
                counts["inherited"] += bool(item.original_id)
            elif isinstance(item, Course):
                course_ids.add(item.course_id)
            elif isinstance(item, Objective):
                if (key := (item.course_id, item.text)) in objectives:
                    continue
                objectives.add(key)
                if item.text not in self._objectives[item.course_id]:  # A teacher's own stays theirs.
                    item.from_export = True
            try:
                sender.add(item)
                counts[type(item).__name__.lower()] += 1
            except ServiceError as error:
                export.faults.append(error.details())
            sender.flush_if_full()
        if export.whole:
            dropped: list[Item] = [*self._videos.withdrawals(course_ids), *self._questions.withdrawals(course_ids)]
            for item in dropped:
                sender.add(item)
                sender.flush_if_full()
                counts["withdrawn"] += 1
        sender.flush()
        counts["changed"] = sender.changed + (self._delete_objectives(course_ids, objectives) if export.whole else 0)
        return counts

    def _follow(self) -> None:
        """In place, unlike a mirror, whose copying would make a folder of exports take quadratic time."""
        more = True
        while more:
            page = self._catalog.ListChanges(ListChangesRequest(cursor=self._cursor, omit_text=True))
            self._videos.follow(page.videos, page.deleted_video_ids)
            self._questions.follow(page.questions, page.deleted_question_ids)
            for objective in page.objectives:
                self._objectives[objective.course_id][objective.text] = objective
            for objective in page.deleted_objectives:
                self._objectives[objective.course_id].pop(objective.text, None)
            self._cursor, more = page.cursor, page.more

    def _delete_objectives(self, course_ids: set[str], stated: set[tuple[str, str]]) -> int:
        gone = [
            objective
            for course_id in sorted(course_ids)
            for text, objective in self._objectives[course_id].items()
            if objective.from_export and (course_id, text) not in stated
        ]
        for start in range(0, len(gone), _DELETES_A_CALL):
            self._catalog.Delete(DeleteRequest(objectives=gone[start : start + _DELETES_A_CALL]))
        return len(gone)


class _Stored(Generic[Placed]):
    """The stored videos or questions, and which of them the export in hand has held so far."""

    def __init__(self, kind: type[Placed], id_field: str) -> None:
        self._kind: type[Placed] = kind
        self._id_field = id_field
        self._items: dict[str, Placed] = {}
        self._by_course = defaultdict[str, set[str]](set)
        self._by_fingerprint: dict[str, str] = {}
        self._exported: set[tuple[str, str]] = set()

    def follow(self, changed: Iterable[Placed], deleted_ids: Iterable[str]) -> None:
        """Takes in what changed before the next export."""
        self._exported.clear()
        for item_id in deleted_ids:
            self._items.pop(item_id, None)
        for item in changed:
            item_id = getattr(item, self._id_field)
            self._items[item_id] = item
            for placement in item.placements:
                self._by_course[placement.course_id].add(item_id)
            if item.fingerprint and (item.concepts or self._by_fingerprint.get(item.fingerprint) not in self._items):
                self._by_fingerprint[item.fingerprint] = item_id

    def fit(self, item: Placed, export: Export) -> bool:
        """Adapts an exported item to what is stored. False if the export has held it before."""
        item_id = key_of(item)
        places = {(placement.course_id, item_id) for placement in item.placements}
        if places and places <= self._exported:
            return False
        self._exported |= places
        stored = self._items.get(item_id) or self._kind()
        urls = {placement.course_id: placement.url for placement in stored.placements}
        for placement in item.placements:
            placement.from_export = True
            # An export without the site's address gives only a path, which must not replace the full URL.
            if placement.HasField("url") and urls.get(placement.course_id, "").endswith(placement.url):
                placement.ClearField("url")
        if (
            stored.fingerprint
            and item.fingerprint not in ("", stored.fingerprint)
            and not _share_a_course(stored, item)
        ):
            export.notes.append(
                f"{item_id} is also in {', '.join(urls)} with other content. Events give both one id; this replaces it"
            )
        self._inherit(item, stored)
        return True

    def _inherit(self, item: Placed, stored: Placed) -> None:
        source = self._items.get(self._by_fingerprint.get(item.fingerprint, ""))
        if source is None or _share_a_course(source, item) or key_of(source) == key_of(item):
            source = self._items.get(stored.original_id)
        elif not stored.fingerprint and not item.original_id:  # A stored one may be the original of others.
            item.original_id = source.original_id or key_of(source)
        if stored.concepts:
            del item.concepts[:]
        elif source is not None and not item.concepts:
            item.concepts[:] = source.concepts

    def withdrawals(self, course_ids: set[str]) -> Iterator[Placed]:
        """Closing, unlike deleting, keeps the text and concepts that learners' histories refer to."""
        for course_id in sorted(course_ids):
            for item_id in sorted(self._by_course[course_id] & self._items.keys()):
                places = (place for place in self._items[item_id].placements if place.course_id == course_id)
                was_offered = any(place.from_export and not place.restriction.closed for place in places)
                if was_offered and (course_id, item_id) not in self._exported:
                    closed = Placement(course_id=course_id, restriction=Restriction(closed=True))
                    withdrawal = self._kind(placements=[closed])
                    setattr(withdrawal, self._id_field, item_id)
                    yield withdrawal


def _share_a_course(first: Item, second: Item) -> bool:
    return not set(courses_of(first)).isdisjoint(courses_of(second))

"""Sends any amount of content to the catalogue, in calls of a safe size."""

import grpc

from waypost.catalog.v1.catalog_pb2 import Course, Objective, Prerequisite, Question, Subtitles, UpsertRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost_catalog.content import Item, check
from waypost_tables.subtitles import Cue

_CALL_ITEMS = 5000
_CALL_BYTES = 8 * 2**20
_FIELDS = {kind: f"{kind.__name__.lower()}s" for kind in (Course, Video, Question, Prerequisite, Objective)}


class Sender:
    def __init__(self, channel: grpc.Channel) -> None:
        self.changed = 0
        self._catalog = CatalogServiceStub(channel)
        self._request, self._items, self._bytes = UpsertRequest(), 0, 0

    def add(self, *items: Item) -> None:
        """Raises INVALID_ARGUMENT, and keeps none of them, if the catalogue would refuse one."""
        for item in items:
            check(item)
        for item in items:
            getattr(self._request, _FIELDS[type(item)]).append(item)
            self._items += 1
            self._bytes += item.ByteSize()

    def flush_if_full(self) -> None:
        """Apart from `add`, so that a failed call is never taken for a bad item."""
        if self._items >= _CALL_ITEMS or self._bytes >= _CALL_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._items:
            self.changed += self._catalog.Upsert(self._request).changed
            self._request, self._items, self._bytes = UpsertRequest(), 0, 0


def track_of(cues: list[Cue], language: str = "") -> Subtitles:
    starts, ends, texts = zip(*cues, strict=True) if cues else ((), (), ())
    return Subtitles(language=language, starts=starts, ends=ends, texts=texts)

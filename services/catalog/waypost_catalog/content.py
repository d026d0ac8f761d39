"""What valid content is, and how an update lands on what is stored."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from waypost.catalog.v1.catalog_pb2 import Course, Objective, Placement, Prerequisite, Question, Subtitles, Video
from waypost_runtime.errors import invalid_argument

Item = Course | Video | Question | Prerequisite | Objective

MAX_ID_BYTES = 1024
MAX_ITEM_BYTES = 3 * 2**20
MAX_ANNOTATION_BYTES = 2**19


def key_of(item: Item) -> str:
    """What tells an item from the others of its kind."""
    if isinstance(item, Question):
        return item.question_id
    if isinstance(item, Video):
        return item.video_id
    if isinstance(item, Course):
        return item.course_id
    pair = (item.course_id, item.text) if isinstance(item, Objective) else (item.concept, item.requires)
    return hashlib.sha256(f"{len(pair[0])}:{pair[0]}{pair[1]}".encode()).hexdigest()[:32]


def courses_of(item: Item) -> list[str]:
    """The courses that hold an item."""
    if isinstance(item, Question):
        return [*item.course_ids, *(place.course_id for place in item.placements if place.course_id)]
    if isinstance(item, Video):
        return [place.course_id for place in item.placements if place.course_id]
    return [item.course_id] if isinstance(item, Objective) and item.course_id else []


def check_id(field: str, item_id: str) -> None:
    if not item_id or "\0" in item_id or len(item_id.encode()) > MAX_ID_BYTES:
        raise invalid_argument(f"a {field} must be 1 to {MAX_ID_BYTES} bytes of text")


def check(item: Item) -> None:
    """Raises INVALID_ARGUMENT for an item that cannot be stored."""
    for course_id in courses_of(item):
        check_id("course_id", course_id)
    if isinstance(item, Question):
        check_id("question_id", item.question_id)
        _check_numbers(item, difficulty=item.difficulty)
    elif isinstance(item, Video):
        _check_video(item)
    elif isinstance(item, Course):
        check_id("course_id", item.course_id)
    elif isinstance(item, Prerequisite):
        check_id("concept", item.concept)
        check_id("required concept", item.requires)
        if item.concept == item.requires:
            raise invalid_argument(f"the concept {item.concept!r} cannot require itself")
    elif not any(map(str.isalnum, item.text)):
        raise invalid_argument("an objective needs a text")
    check_size(item)


def check_size(item: Item) -> None:
    size = item.ByteSize()
    if size > MAX_ANNOTATION_BYTES:
        annotations = item.annotations.ByteSize() if isinstance(item, Video | Question) else 0
        if annotations > MAX_ANNOTATION_BYTES:
            raise invalid_argument(f"annotations may take at most {MAX_ANNOTATION_BYTES // 2**10} KiB ({_name(item)})")
        if size - annotations > MAX_ITEM_BYTES:
            raise invalid_argument(f"an item may take at most {MAX_ITEM_BYTES // 2**20} MiB ({_name(item)})")


def _check_video(video: Video) -> None:
    check_id("video_id", video.video_id)
    for field in ("duration", "clip_start", "clip_end"):
        if not 0 <= getattr(video, field) < math.inf:
            raise invalid_argument(f"{field} must be 0 or more seconds ({_name(video)})")
    if video.clip_end and video.clip_end <= video.clip_start:
        raise invalid_argument(f"clip_end must be after clip_start ({_name(video)})")
    _check_numbers(video)
    if not all(map(_is_track, video.subtitles)):
        raise invalid_argument(f"subtitles need a start, an end and a text for each cue, in order ({_name(video)})")


def _check_numbers(item: Video | Question, **numbers: float) -> None:
    for field, number in [*numbers.items(), *(("position", placement.position) for placement in item.placements)]:
        if not math.isfinite(number):
            raise invalid_argument(f"{field} must be a finite number ({_name(item)})")


def _is_track(track: Subtitles) -> bool:
    starts, ends = track.starts[:], track.ends[:]
    return (
        len(starts) == len(ends) == len(track.texts)
        and math.isfinite(sum(starts) + sum(ends))
        and starts == sorted(starts)
    )


def _name(item: Item) -> str:
    return f"{type(item).__name__.lower()} {key_of(item)}"


def updated(stored: Item | None, update: Item) -> Item:
    """The item with the fields that the update sets. Changes `stored`, and may return the update itself."""
    if stored is None and not isinstance(update, Video | Question):
        return update
    item = stored or type(update)()
    _overwrite(item, update)
    if isinstance(item, Question) and item.placements:
        item.course_ids[:] = dict.fromkeys(courses_of(item))
    return item


def _overwrite(stored: Message, update: Message) -> None:
    for field, value in update.ListFields():
        name = field.name
        if name == "placements":
            _update_placements(getattr(stored, name), value)
        elif name == "subtitles":
            _update_subtitles(getattr(stored, name), value)
        elif name == "course_ids":
            getattr(stored, name)[:] = dict.fromkeys([*getattr(stored, name), *value])
        elif field.is_repeated:
            getattr(stored, name)[:] = value
        elif name in ("release_time", "restriction") and not value.ByteSize():
            stored.ClearField(name)
        elif field.message_type:
            getattr(stored, name).CopyFrom(value)
        else:
            setattr(stored, name, value)


def _update_placements(stored: Any, updates: Iterable[Placement]) -> None:
    """A placement without a course never stands beside others, where it would get around their rules."""
    known = {placement.course_id: placement for placement in stored}
    for update in updates:
        if update.course_id not in known and (update.course_id or not known):
            added = stored.add()
            if "" in known:
                added.CopyFrom(known[""])
            known[update.course_id] = added
        for placement in [known[update.course_id]] if update.course_id else known.values():
            _overwrite(placement, update)
    if "" in known and len(known) > 1:
        del stored[list(known).index("")]


def _update_subtitles(stored: Any, updates: Iterable[Subtitles]) -> None:
    known = {track.language: track for track in stored}
    for update in updates:
        if update.language not in known:
            known[update.language] = stored.add()
        known[update.language].CopyFrom(update)
    for at in reversed(range(len(stored))):
        if not stored[at].texts:
            del stored[at]


def without_courses(item: Item, course_ids: set[str]) -> Item | None:
    """Takes an item out of courses. None if no other holds it."""
    if not isinstance(item, Video | Question) or course_ids.issuperset(courses_of(item)):
        return None
    for at in reversed(range(len(item.placements))):
        if item.placements[at].course_id in course_ids:
            del item.placements[at]
    if isinstance(item, Question):
        item.course_ids[:] = [course_id for course_id in item.course_ids if course_id not in course_ids]
    return item

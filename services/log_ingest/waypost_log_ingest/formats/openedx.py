"""Open edX events, as tracking logs hold them (`event_type`, `event`) and as routers send them (`name`, `data`)."""

from functools import lru_cache
from typing import Annotated, TypeVar

import msgspec

from waypost_log_ingest.formats import ids
from waypost_log_ingest.formats.event import Event, InvalidError, Occasion, Outcome, millis, playback_rate, post_text
from waypost_log_ingest.formats.privacy import Holds, Scrub

_PLAYBACK = {
    "play_video": "play",
    "pause_video": "pause",
    "seek_video": "seek",
    "stop_video": "stop",
    "speed_change_video": "speed",
    # The mobile apps' names.
    "edx.video.played": "play",
    "edx.video.paused": "pause",
    "edx.video.position.changed": "seek",
    "edx.video.seeked": "seek",
    "edx.video.stopped": "stop",
    "edx.bi.video.speed.changed": "speed",
}
_ENROLMENTS = {
    "edx.course.enrollment.activated": "start",
    "edx.course.enrollment.mode_changed": "start",  # Its xAPI copy cannot be told from an activation.
    "edx.course.enrollment.deactivated": "end",
    "edx.course.grade.passed.first_time": "passed",
    "edx.course.grade.now_passed": "passed",
    "edx.course.grade.now_failed": "failed",
}
_POSTS = {
    "edx.forum.thread.created": "comment",
    "edx.forum.response.created": "reply",
    "edx.forum.comment.created": "reply",
}
_ACTIVITIES = {
    **dict.fromkeys(("seq_goto", "seq_next", "seq_prev", "book"), "page"),
    **{f"edx.ui.lms.sequence.{control}_selected": "page" for control in ("tab", "next", "previous")},
    "edx.ui.lms.outline.selected": "page",
    "edx.ui.lms.link_clicked": "page",
    "edx.forum.thread.viewed": "forum",
    "edx.problem.hint.demandhint_displayed": "help",
    "showanswer": "help",
}
_CHECKED, _SUBMITTED, _COMPLETED = "problem_check", "edx.grades.problem.submitted", "complete_video"
_USED = {*_PLAYBACK, *_ENROLMENTS, *_POSTS, *_ACTIVITIES, _CHECKED, _SUBMITTED, _COMPLETED}
_ROLE_REQUEST = "/instructor/api/modify_access"
_STAFF_ROLES = ("instructor", "staff", "limited_staff")
_GRADER_PATH = "/xqueue/"
_NOBODY = ("", "anonymous")


@lru_cache(maxsize=65536)
def _person(name: str) -> str:
    """The id of someone given by user name or address. Applying it again changes nothing."""
    if name in _NOBODY:
        return ""
    return ids.address_id(name) if "@" in name or ids.is_address_id(name) else ids.name_id(name)


def _without_url(event_type: str) -> str:
    """A request that the server logs is named by its URL, which may hold a user name or a token."""
    if not event_type.startswith("/"):
        return event_type
    return _ROLE_REQUEST if event_type.endswith(_ROLE_REQUEST) else "/…"


UserName = Annotated[str, Scrub(_person)]


class _RoleForm(msgspec.Struct):
    unique_student_identifier: list[UserName] = []
    rolename: list[str] = []
    action: list[str] = []


class _Subject(msgspec.Struct, gc=False):
    user_id: int | str | None = None
    username: UserName | None = None


class _Payload(_Subject, gc=False):
    id: str | None = None
    module_id: str | None = None
    browser_time: float | None = msgspec.field(name="currentTime", default=None)
    current_time: float | None = None
    old_time: float | None = None
    new_time: float | None = None
    new_speed: float | str | None = None
    duration: float | None = None
    problem_id: str | None = None
    grade: float | None = None
    max_grade: float | None = None
    weighted_earned: float | None = None
    weighted_possible: float | None = None
    course_id: str | None = None
    target_url: Annotated[str, Scrub(lambda url: ids.course_around(url) or "")] | None = None
    title: str | None = None
    body: str | None = None
    user_course_roles: list[str] | None = None
    form: _RoleForm | None = msgspec.field(name="POST", default=None)


class _Part(msgspec.Struct):
    queuestate: msgspec.Raw = msgspec.Raw(b"null")


class _Parts(msgspec.Struct):
    correct_map: dict[str, _Part] = {}


class _Context(msgspec.Struct, gc=False):
    user_id: int | str | None = None
    username: UserName | None = None
    course_id: str | None = None
    event_source: str | None = None
    path: Annotated[str, Scrub(lambda path: _GRADER_PATH if _GRADER_PATH in path else "")] | None = None


class Who(msgspec.Struct, gc=False):
    event: Annotated[msgspec.Raw, Holds(_Payload)] = msgspec.Raw()
    data: Annotated[msgspec.Raw, Holds(_Payload)] = msgspec.Raw()
    username: UserName | None = None
    context: _Context | None = None


class Record(Who, gc=False):
    event_type: Annotated[str, Scrub(_without_url)] | None = None
    name: Annotated[str, Scrub(_without_url)] | None = None
    time: str | None = None
    timestamp: str | None = None
    event_source: str | None = None


_NO_CONTEXT = _Context()
_Shape = TypeVar("_Shape", bound=msgspec.Struct)


def learner(record: Who) -> str:
    """Whom the event is about: the person in its payload, if any, and else whoever caused it."""
    try:
        return _subject(_payload(record, _Subject)) or _actor(record)
    except ValueError:
        return _actor(record)


def decode(record: Record) -> Outcome:
    name = record.event_type or record.name or ""
    if name not in _USED and not name.endswith(_ROLE_REQUEST):
        return f"openedx:{_without_url(name)}"
    context = record.context or _NO_CONTEXT
    from_browser = (record.event_source or context.event_source) == "browser"
    if name == _CHECKED and from_browser:  # It has no grade; the server's event of that name does.
        return f"openedx:{name} (browser)"
    actor = _actor(record)
    payload = _Payload() if name in _ACTIVITIES and actor else _payload(record, _Payload)
    learner_id = _subject(payload) or ("" if name in _ENROLMENTS else actor)
    if not learner_id:
        if name in _ENROLMENTS:
            raise InvalidError("the enrolment does not say whose it is")
        return "openedx:anonymous"
    course = payload.course_id or context.course_id or ids.course_around(payload.target_url or "")
    occasion = Occasion(learner_id, course, millis(record.time or record.timestamp))
    events = _events(name, occasion, payload, record)
    # Only a browser's event is sure to hold the name and the number of the same person.
    if events and from_browser and context.user_id and (user_name := _user_name(record)):
        events.append(Event("alias", actor, alias=user_name))
    return events or f"openedx:{_without_url(name)}"


def _events(name: str, occasion: Occasion, payload: _Payload, record: Record) -> list[Event]:
    if kind := _PLAYBACK.get(name):
        position = payload.current_time if payload.browser_time is None else payload.browser_time
        if payload.old_time is not None:
            position = payload.old_time
        video, rate = payload.id or payload.module_id, playback_rate(payload.new_speed)
        return [occasion.playback(kind, video, position, payload.new_time, rate, payload.duration)]
    if name in _ACTIVITIES:
        return [occasion.activity(_ACTIVITIES[name])] if occasion.course_id else []
    if name in (_CHECKED, _SUBMITTED):
        return _answer(name, occasion, payload, record)
    if name in _ENROLMENTS:
        return [occasion.enrolment(_ENROLMENTS[name])]
    if name in _POSTS:
        roles = [occasion.role(role) for role in _STAFF_ROLES if role in (payload.user_course_roles or ())]
        return [occasion.activity(_POSTS[name], post_text(payload.title, payload.body)), *roles[:1]]
    if name == _COMPLETED:  # Sent at a threshold, while the video plays on.
        return [occasion.activity("video_completed", video=payload.id)]
    return _granted_role(occasion, payload.form or _RoleForm())


def _answer(name: str, occasion: Occasion, payload: _Payload, record: Record) -> list[Event]:
    """Blocks of type "problem" log both events, with nothing to link them, so only one of the two is taken."""
    if name == _CHECKED:
        parts = _payload(record, _Parts).correct_map.values()
        if any(bytes(part.queuestate) != b"null" for part in parts):
            return []  # An external grader has it, and its reply is logged as submitted.
        grade, maximum = payload.grade, payload.max_grade
    else:
        from_grader = _GRADER_PATH in ((record.context or _NO_CONTEXT).path or "")
        if ids.block_type(payload.problem_id or "") == "problem" and not from_grader:
            return []
        grade, maximum = payload.weighted_earned, payload.weighted_possible
    if not maximum:
        return []
    if grade is None:
        raise InvalidError("the grade is missing")
    return [occasion.answer(payload.problem_id, grade, maximum)]


def _granted_role(occasion: Occasion, form: _RoleForm) -> list[Event]:
    if form.action != ["allow"]:
        return []
    return [
        Occasion(_person(person), occasion.course_id, occasion.time).role(role)
        for person, role in zip(form.unique_student_identifier, form.rolename, strict=False)
        if role in _STAFF_ROLES
    ]


def _payload(record: Who, shape: type[_Shape]) -> _Shape:
    text = bytes(record.event or record.data)
    if text.startswith(b'"{'):  # Browsers' payloads are JSON inside a string.
        text = msgspec.json.decode(text).encode()
    return msgspec.json.decode(text, type=shape, strict=False) if text.startswith(b"{") else shape()


def _subject(payload: _Subject) -> str:
    return str(payload.user_id or _person(payload.username or ""))


def _actor(record: Who) -> str:
    return str((record.context or _NO_CONTEXT).user_id or _user_name(record))


def _user_name(record: Who) -> str:
    return _person(record.username or (record.context or _NO_CONTEXT).username or "")

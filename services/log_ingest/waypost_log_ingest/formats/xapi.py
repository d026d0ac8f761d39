"""xAPI statements: the video profile, answers, registrations, forum posts and page views."""

import re
from typing import Annotated

import msgspec
from msgspec import field

from waypost_log_ingest.formats import ids
from waypost_log_ingest.formats.event import Event, InvalidError, Occasion, Outcome, millis, playback_rate, post_text
from waypost_log_ingest.formats.privacy import Scrub

_VIDEO = "https://w3id.org/xapi/video/extensions/"

# Vocabularies give one verb several IRIs, so verbs and activity types are known by their last word.
_PLAYBACK = {
    **dict.fromkeys(("played", "play", "resumed"), "play"),
    **dict.fromkeys(("paused", "suspended"), "pause"),
    **dict.fromkeys(("terminated", "abandoned"), "stop"),
    **dict.fromkeys(("watched", "watch", "experienced", "viewed"), "view"),
    "seeked": "seek",
}
_ENROLMENTS = {
    **dict.fromkeys(("registered", "enrolled"), "start"),
    **dict.fromkeys(("unregistered", "unenrolled"), "end"),
    **dict.fromkeys(("passed", "completed"), "passed"),
    "failed": "failed",
}
_ANSWER_VERBS = ("answered", "evaluated")
_POST_VERBS = ("posted", "commented", "replied")
_PAGE_VERBS = ("navigated", "viewed", "experienced", "accessed", "read")
_LAST_WORD = re.compile(r"[/#]")


class _Account(msgspec.Struct, gc=False):
    name: str | int


class _Agent(msgspec.Struct, gc=False):
    account: _Account | None = None
    mbox: Annotated[str, Scrub(ids.address_id)] | None = None
    mbox_sha1sum: str | None = None
    openid: str | None = None
    object_type: str | None = field(name="objectType", default=None)


class _Reference(msgspec.Struct, gc=False):
    id: str


class _Definition(msgspec.Struct, gc=False):
    type: str = ""


class _Activity(msgspec.Struct, gc=False):
    id: str = ""  # An object that is a person has none.
    definition: _Definition | None = None

    @property
    def kind(self) -> str:
        return _last_word(self.definition.type) if self.definition else ""


class _Extensions(msgspec.Struct, gc=False):
    time: float | None = field(name=f"{_VIDEO}time", default=None)
    time_from: float | None = field(name=f"{_VIDEO}time-from", default=None)
    time_to: float | None = field(name=f"{_VIDEO}time-to", default=None)
    length: float | None = field(name=f"{_VIDEO}length", default=None)
    speed: float | str | None = field(name=f"{_VIDEO}speed", default=None)
    speed_to: float | str | None = field(name="https://w3id.org/xapi/openedx/extension/speed-to", default=None)


class _Score(msgspec.Struct, gc=False):
    raw: float | None = None
    min: float | None = None
    max: float | None = None
    scaled: float | None = None


class _Result(msgspec.Struct, gc=False):
    score: _Score | None = None
    success: bool | None = None
    # A post's text. It is also what a learner typed into a question, so it stays out of dead letters.
    response: Annotated[msgspec.Raw, Scrub(lambda _: "")] = msgspec.Raw()
    extensions: _Extensions | None = None


class _Around(msgspec.Struct):
    # The specification lets one activity stand for a list of one.
    parent: list[_Activity] | _Activity = []
    grouping: list[_Activity] | _Activity = []


class _Context(msgspec.Struct, gc=False):
    around: _Around | None = field(name="contextActivities", default=None)
    extensions: _Extensions | None = None


class Who(msgspec.Struct, gc=False):
    actor: _Agent


class Record(Who, gc=False):
    verb: _Reference
    object: _Activity
    id: str | None = None
    timestamp: str | None = None
    stored: str | None = None
    result: _Result | None = None
    context: _Context | None = None


_NO_EXTENSIONS, _NO_RESULT, _NO_CONTEXT, _NO_SCORE = _Extensions(), _Result(), _Context(), _Score()


def learner(record: Who) -> str:
    actor = record.actor
    if actor.account:
        name = str(actor.account.name)
        return ids.address_id(name) if "@" in name else name
    if actor.mbox:
        return ids.address_id(actor.mbox)
    return actor.mbox_sha1sum.lower() if actor.mbox_sha1sum else ids.person_id(actor.openid or "")


def decode(record: Record) -> Outcome:
    if record.actor.object_type == "Group" or (record.actor.account and record.actor.account.name == "anonymous"):
        return "xapi:group or anonymous"
    verb, around = _last_word(record.verb.id), _around(record)
    time = record.timestamp or record.stored
    occasion = Occasion(learner(record), _course(record.object, around), millis(time) if time else None, record.id)
    event = _event(verb, occasion, record, around)
    if event and not occasion.learner_id:
        raise InvalidError("the actor has no account, mbox, mbox_sha1sum or openid")
    return [event] if event else f"xapi:{verb}"


def _event(verb: str, occasion: Occasion, record: Record, around: list[_Activity]) -> Event | None:
    target = record.object
    if target.kind == "video" or "/xapi/video/" in record.verb.id or _extensions(record)[0].time is not None:
        return _video_event(verb, occasion, record)
    if target.kind == "course" and verb in _ENROLMENTS:
        return occasion.enrolment(_ENROLMENTS[verb])
    # Open edX says "attempted" for each submission, and "evaluated" as well for blocks of type "problem".
    if verb in _ANSWER_VERBS or (verb == "attempted" and ids.block_type(target.id) not in (None, "problem")):
        is_part = any(activity.kind == "cmi.interaction" for activity in around)
        return None if is_part else _answer(occasion, target.id, record.result or _NO_RESULT)
    if verb in _POST_VERBS:
        is_reply = verb == "replied" or any(activity.kind == "discussion" for activity in around)
        return occasion.activity("reply" if is_reply else "comment", _text(record))
    if verb in _PAGE_VERBS and occasion.course_id:
        return occasion.activity("forum" if target.kind == "discussion" else "page")
    return occasion.activity("help") if verb == "asked" and ids.block_type(target.id) else None


def _video_event(verb: str, occasion: Occasion, record: Record) -> Event | None:
    result, context = _extensions(record)
    video, rate = record.object.id, playback_rate(result.speed_to or result.speed or context.speed)
    kind = _PLAYBACK.get(verb)
    if verb == "interacted" and rate is not None:
        kind = "speed"
    elif verb == "completed":
        # Sent at a threshold, while the video plays on. Open edX puts the video's length in place of the position.
        if ids.block_type(video):
            return occasion.activity("video_completed", video=video)
        kind = "view" if result.time is None else "heartbeat"
    elif verb == "commented":
        return occasion.activity("comment", _text(record), video)
    if kind is None:
        return None
    position = result.time_from if kind == "seek" else result.time
    return occasion.playback(kind, video, position, result.time_to, rate, context.length or result.length)


def _answer(occasion: Occasion, question: str, result: _Result) -> Event | None:
    score = result.score or _NO_SCORE
    if score.max == 0 or result.score == _NO_SCORE:  # Open edX's forms of "not graded".
        return None
    if score.raw is not None and score.max is not None:
        lowest = score.min or 0
        return occasion.answer(question, score.raw - lowest, score.max - lowest)
    grade = result.success if score.scaled is None else score.scaled
    return None if grade is None else occasion.answer(question, grade, 1)


def _text(record: Record) -> str:
    return post_text(msgspec.json.decode((record.result or _NO_RESULT).response or b"null", type=str | None))


def _course(target: _Activity, around: list[_Activity]) -> str | None:
    for activity in (target, *around):
        if activity.kind == "course":
            return ids.course_id(activity.id)
    return next(filter(None, (ids.course_around(activity.id) for activity in (*around, target))), None)


def _around(record: Record) -> list[_Activity]:
    around = (record.context or _NO_CONTEXT).around
    groups = (around.parent, around.grouping) if around else ()
    return [activity for group in groups for activity in (group if isinstance(group, list) else [group])]


def _extensions(record: Record) -> tuple[_Extensions, _Extensions]:
    result, context = record.result or _NO_RESULT, record.context or _NO_CONTEXT
    return result.extensions or _NO_EXTENSIONS, context.extensions or _NO_EXTENSIONS


def _last_word(iri: str) -> str:
    return _LAST_WORD.split(iri.rstrip("/"))[-1].lower()

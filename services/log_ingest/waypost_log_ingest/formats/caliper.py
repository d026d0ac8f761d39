"""Caliper 1.1 and 1.2 events. Wherever an entity stands, its IRI alone may stand too."""

from datetime import timedelta

import msgspec

from waypost_log_ingest.formats import ids
from waypost_log_ingest.formats.event import Event, InvalidError, Occasion, Outcome, millis, playback_rate, post_text

_PLAYBACK = {
    **dict.fromkeys(("Started", "Resumed", "Restarted"), "play"),
    **dict.fromkeys(("JumpedTo", "ForwardedTo", "Rewound"), "seek"),
    "Paused": "pause",
    "Ended": "stop",
    "ChangedSpeed": "speed",
}
_OTHER_MEDIA_ACTIONS = {
    *("ChangedResolution", "ChangedSize", "ChangedVolume", "Muted", "Unmuted", "OpenedPopout", "ClosedPopout"),
    *("EnabledClosedCaptioning", "DisabledClosedCaptioning", "EnteredFullScreen", "ExitedFullScreen"),
}
_MEDIA = (None, "MediaObject", "VideoObject", "AudioObject")
_COURSES = ("CourseOffering", "CourseSection")
_ENROLMENTS = {"Activated": "start", "Deactivated": "end", "Completed": "passed"}
_STAFF_ROLES = {
    "Instructor": "instructor",
    **dict.fromkeys(("TeachingAssistant", "ContentDeveloper", "Administrator", "Manager"), "staff"),
}


class _Extensions(msgspec.Struct, rename="camel", gc=False):
    """Where Open edX puts what it has no standard field for."""

    is_part_of: "_Entity | str | None" = None
    assignable: "_Entity | str | None" = None
    assignee: "_Entity | str | None" = None
    new_time: str | None = None
    new_speed: float | str | None = None


class _Entity(msgspec.Struct, rename="camel", gc=False):
    id: str = ""
    type: str | None = None
    duration: str | None = None
    current_time: str | None = None
    assignable: "_Entity | str | None" = None
    assignee: "_Entity | str | None" = None
    member: "_Entity | str | None" = None
    organization: "_Entity | str | None" = None
    reply_to: "_Entity | str | None" = None
    roles: list[str] | None = None
    body: str | None = None
    score: "_Entity | float | None" = None
    score_given: float | None = None
    max_score: float | None = None
    extensions: _Extensions | None = None


class Who(msgspec.Struct, rename="camel", gc=False):
    action: str | None = None
    actor: _Entity | str | None = None
    object: _Entity | str | None = None


class Record(Who, rename="camel", gc=False):
    """An event, or the description of an entity."""

    type: str = "Event"
    event_time: str | None = None
    target: _Entity | str | None = None
    generated: _Entity | str | None = None
    group: _Entity | str | None = None
    membership: _Entity | str | None = None
    extensions: _Extensions | None = None


_NO_EXTENSIONS = _Extensions()


def learner(record: Who) -> str:
    """Whom the event is about: a grade belongs to whoever made the attempt, and a membership to its member."""
    subject = _entity(record.object)
    person = subject.assignee or _extensions(subject).assignee if record.action == "Graded" else subject.member
    return ids.person_id(_entity(person or record.actor).id)


def decode(record: Record) -> Outcome:
    if not record.type.endswith("Event"):
        return "caliper:entity"
    if not (record.action and record.actor and record.object):
        raise InvalidError("the event lacks its actor, action or object")
    subject = _entity(record.object)
    occasion = Occasion(learner(record), _course(record, subject), millis(record.event_time))
    events = _events(record, subject, occasion)
    if events and not occasion.learner_id:
        raise InvalidError("the actor has no id")
    # The event's membership is its actor's, who need not be its learner.
    actor = Occasion(ids.person_id(_entity(record.actor).id), occasion.course_id, occasion.time)
    return events + _roles(_entity(record.membership), actor) or f"caliper:{record.type} {record.action}"


def _events(record: Record, subject: _Entity, occasion: Occasion) -> list[Event]:
    if record.type == "MediaEvent":
        return _playback(record, subject, occasion)
    if record.action == "Graded":
        return _answer(_entity(record.generated), subject, occasion)
    if subject.type in _COURSES and record.action in _ENROLMENTS:
        return [occasion.enrolment(_ENROLMENTS[record.action])]
    if subject.type == "Membership" and subject.member and record.action in ("Created", "Deleted"):
        return [occasion.enrolment("start" if record.action == "Created" else "end"), *_roles(subject, occasion)]
    if record.action == "Posted":
        return [occasion.activity("reply" if subject.reply_to else "comment", post_text(subject.body))]
    if record.action in ("NavigatedTo", "Viewed") and occasion.course_id:
        activity = {"Annotation": "help", "Forum": "forum", "Thread": "forum"}.get(subject.type or "", "page")
        return [occasion.activity(activity)]
    return []


def _playback(record: Record, video: _Entity, occasion: Occasion) -> list[Event]:
    kind, place = _PLAYBACK.get(record.action or ""), _entity(record.target)
    if (
        record.action in _OTHER_MEDIA_ACTIONS
        or video.type == "ImageObject"
        or (record.action == "Started" and ids.block_type(video.id))
    ):
        return []  # For Open edX, a video has "started" once it has loaded.
    if kind is None:
        raise InvalidError("the action is not one of a MediaEvent")
    if video.type not in _MEDIA or place.type not in (None, "MediaLocation"):
        raise InvalidError("a MediaEvent's object must be a MediaObject, and its target a MediaLocation")
    position, seek_to = _seconds(place.current_time), _seconds(_extensions(place).new_time)
    if kind == "stop" and position is None and ids.block_type(video.id):
        return [occasion.activity("video_completed", video=video.id)]  # Open edX's complete_video.
    if kind == "seek" and seek_to is None:  # By the standard, the target is where the jump ended.
        position, seek_to = None, position
    rate = playback_rate((record.extensions or _NO_EXTENSIONS).new_speed)
    if kind == "speed" and rate is None:  # The standard has no field for the new rate.
        return []
    return [occasion.playback(kind, video.id, position, seek_to, rate, _seconds(video.duration))]


def _answer(generated: _Entity, attempt: _Entity, occasion: Occasion) -> list[Event]:
    score = generated.score if isinstance(generated.score, _Entity) else generated
    question = _entity(attempt.assignable or _extensions(attempt).assignable)
    maximum = question.max_score if score.max_score is None else score.max_score
    if score.score_given is None or not maximum:
        return []
    if not (attempt.assignee or _extensions(attempt).assignee):
        raise InvalidError("the graded attempt has no assignee")
    return [occasion.answer(question.id, score.score_given, maximum)]


def _roles(membership: _Entity, occasion: Occasion) -> list[Event]:
    """Staff roles only: staff who try their course as a learner are staff still."""
    # A role is a term ("Instructor"), a sub-role ("Instructor#Grader") or an IRI that ends in either.
    names = {name for role in membership.roles or () for name in role.rpartition("/")[2].split("#")}
    roles = [role for name, role in _STAFF_ROLES.items() if name in names]
    return [occasion.role(roles[0])] if roles and occasion.course_id and occasion.learner_id else []


def _course(record: Record, subject: _Entity) -> str | None:
    if subject.type in _COURSES:
        return ids.course_id(subject.id)
    places = (
        subject.organization,
        record.group,
        _extensions(subject).is_part_of,
        _entity(record.membership).organization,
    )
    place = _entity(next(filter(None, places), None))
    return ids.course_id(place.id) if place.id else ids.course_around(subject.id)


def _entity(reference: _Entity | str | None) -> _Entity:
    return reference if isinstance(reference, _Entity) else _Entity(reference or "")


def _extensions(entity: _Entity) -> _Extensions:
    return entity.extensions or _NO_EXTENSIONS


def _seconds(duration: str | None) -> float | None:
    return None if duration is None else msgspec.convert(duration, timedelta).total_seconds()

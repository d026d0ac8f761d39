"""Decodes JSON documents of any format, told apart by their fields."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from types import ModuleType

import msgspec

from waypost_log_ingest.events import Decoded, Reject
from waypost_log_ingest.formats import caliper, mooccubex, native, openedx, privacy, xapi
from waypost_log_ingest.formats.event import Event, InvalidError, Outcome, to_frame
from waypost_log_ingest.formats.ids import IdError

Document = bytes | msgspec.Raw

_DEEPEST = 3  # An array of envelopes of events.
_MOST_TYPES = 200
_OTHER_TYPES = "other"
_TYPE = re.compile(r"[\w.:/…() -]{1,100}")


class _Format:
    """A format's module has a `Record`, the part of it that names the learner, and a function for each."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.name, self.module = name, module
        self.parse = msgspec.json.Decoder(module.Record, strict=False).decode

    def reject(self, line: int, document: Document, error: Exception) -> Reject:
        cause = f"{self.name}{_cause(error)}"
        try:
            who = msgspec.json.decode(document, type=self.module.Who, strict=False)
            learner_id, alias = self.module.learner(who), str(getattr(who, "alias", None) or "")
        except (ValueError, RecursionError):
            return Reject(line, cause)  # An erasure could not find the payload.
        return Reject(line, cause, privacy.payload(document, self.module.Record), learner_id, alias)


_NATIVE = _Format("", native)
_OPENEDX = _Format("Open edX: ", openedx)
_XAPI = _Format("xAPI: ", xapi)
_CALIPER = _Format("Caliper: ", caliper)
_MOOCCUBEX = _Format("MOOCCubeX: ", mooccubex)
_ABSENT = msgspec.Raw()


class _Signs(msgspec.Struct, gc=False):
    """The fields that tell the formats apart."""

    learner_id: msgspec.Raw = _ABSENT
    event_type: msgspec.Raw = _ABSENT
    name: msgspec.Raw = _ABSENT
    timestamp: msgspec.Raw = _ABSENT
    context: msgspec.Raw = _ABSENT
    data: msgspec.Raw = _ABSENT
    verb: msgspec.Raw = _ABSENT
    statements: msgspec.Raw = _ABSENT
    linked_data: msgspec.Raw = msgspec.field(name="@context", default=_ABSENT)
    event_time: msgspec.Raw = msgspec.field(name="eventTime", default=_ABSENT)
    sensor: msgspec.Raw = _ABSENT
    seq: msgspec.Raw = _ABSENT
    is_correct: msgspec.Raw = _ABSENT
    problem_id: msgspec.Raw = _ABSENT
    create_time: msgspec.Raw = _ABSENT
    user_id: msgspec.Raw = _ABSENT
    course_order: msgspec.Raw = _ABSENT

    def platform(self) -> _Format | None:
        if self.learner_id:
            return None
        if (self.event_type and self.context) or (self.name and self.timestamp and (self.context or self.data)):
            return _OPENEDX
        if self.verb:
            return _XAPI
        if self.linked_data or self.event_time:
            return _CALIPER
        if self.course_order or (
            self.user_id and (self.seq or self.create_time or (self.problem_id and self.is_correct))
        ):
            return _MOOCCUBEX
        return _OPENEDX if self.event_type and not self.user_id else None  # Events before 2014 have no context.

    def members(self) -> msgspec.Raw:
        """The array inside an xAPI result or a Caliper envelope."""
        return self.statements or (self.data if self.sensor else _ABSENT)


_parse_signs = msgspec.json.Decoder(_Signs | list[msgspec.Raw]).decode
_parse_row = _NATIVE.parse


def decode_documents(documents: Sequence[bytes], first_line: int = 0) -> Decoded:
    """Decodes one JSON document each. A bad one becomes a reject, and never fails the others."""
    return decode_numbered(enumerate(documents, first_line))


def decode_numbered(documents: Iterable[tuple[int, bytes]], time_zone: str | None = None) -> Decoded:
    """As `decode_documents`, for documents that come with their lines. `time_zone` is for a table's rows."""
    batch = _Batch()
    rows, lines, is_row = batch.rows, batch.lines, True
    for line, document in documents:
        if is_row:  # Streams seldom change format, so after a row the next is tried as one, in a single pass.
            try:
                row = _parse_row(document)
            except (ValueError, RecursionError):
                pass
            else:
                if row.learner_id is not None:
                    rows.append(row)
                    lines.append(line)
                    continue
        is_row = batch.add(line, document)
    return batch.decoded(time_zone)


def is_platform_document(document: bytes) -> bool:
    """Whether the document is in a platform's format, or is an array that starts with one."""
    try:
        signs = _parse_signs(document)
        signs = _parse_signs(signs[0]) if isinstance(signs, list) and signs else signs
    except (ValueError, RecursionError):
        return False
    return isinstance(signs, _Signs) and bool(signs.platform() or signs.members())


class _Batch:
    def __init__(self) -> None:
        self.rows: list[native.Record] = []
        self.lines: list[int] = []
        self._events: list[Event] = []
        self._aliases: set[tuple[str, str]] = set()
        self._rejects: list[Reject] = []
        self._ignored = Counter[str]()

    def add(self, line: int, document: Document, depth: int = 0) -> bool:
        """Says whether the document was a table's row."""
        platform = None
        try:
            signs = _parse_signs(document)
            if isinstance(signs, _Signs) and (platform := signs.platform()):
                self._keep(line, platform.module.decode(platform.parse(document)))
            elif isinstance(signs, list) or signs.members():
                self._add_members(line, signs if isinstance(signs, list) else [signs.members()], depth)
            else:
                self._add_row(line, _parse_row(document))
                return True
        except (ValueError, RecursionError) as error:
            self._rejects.append((platform or _NATIVE).reject(line, document, error))
        return False

    def decoded(self, time_zone: str | None) -> Decoded:
        parts = [native.decode_rows(self.rows, self.lines, time_zone)] if self.rows else []
        if self._events:
            parts.append(Decoded(to_frame(self._events)))
        whole = parts[0] if len(parts) == 1 else Decoded.merge(parts)
        events = whole.events.sort("line", maintain_order=True) if len(parts) > 1 else whole.events
        return Decoded(events, sorted(whole.rejects + self._rejects), self._ignored)

    def _add_members(self, line: int, members: list[msgspec.Raw], depth: int) -> None:
        if depth > _DEEPEST:
            raise InvalidError("arrays are nested too deeply")
        for member in members:
            self.add(line, member, depth + 1)

    def _add_row(self, line: int, row: native.Record) -> None:
        if row.learner_id is None:
            raise InvalidError("it has no learner_id, and is not Open edX, xAPI, Caliper or MOOCCubeX")
        self.rows.append(row)
        self.lines.append(line)

    def _keep(self, line: int, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            ignored = self._ignored
            is_listed = outcome in ignored or (len(ignored) < _MOST_TYPES and _TYPE.fullmatch(outcome))
            ignored[outcome if is_listed else _OTHER_TYPES] += 1
            return
        for event in outcome:
            if event.alias:
                if (event.alias, event.learner_id) in self._aliases:
                    continue
                self._aliases.add((event.alias, event.learner_id))
            event.line = line
            self._events.append(event)


def _cause(error: Exception) -> str:
    """msgspec names types and places, never values. Other errors might quote the record."""
    if isinstance(error, InvalidError | IdError | msgspec.DecodeError):
        return str(error)
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return "the text is not UTF-8" if isinstance(error, UnicodeError) else "a value is out of range"

import json

import pytest

from waypost_log_ingest.events import Decoded
from waypost_log_ingest.formats.documents import decode_documents
from waypost_log_ingest.formats.files import open_events
from waypost_tables.options import ReadOptions

COURSE = "course-v1:Uni+Physics+2026"
TIME = "2026-03-01T10:00:00.123999+00:00"


class Platforms:
    """Writes events as each platform does, with the personal data that they carry."""

    course = COURSE

    @staticmethod
    def block(block_type, name):
        return f"block-v1:Uni+Physics+2026+type@{block_type}+block@{name}"

    @staticmethod
    def log(event_type, event, source="server", **fields):
        return {
            "event_type": event_type,
            "event_source": source,
            "event": json.dumps(event) if source == "browser" else event,
            "time": TIME,
            "username": "ada_lovelace",
            "ip": "192.0.2.7",
            "session": "s3cret",
            "context": {"user_id": 3, "course_id": COURSE, "path": "/u/ada_lovelace"},
        } | fields

    @staticmethod
    def statement(verb, target, target_type, **fields):
        course = {"id": f"https://lms.test/course/{COURSE}", "definition": {"type": "http://x.test/activities/course"}}
        return {
            "id": "5d1c0000-0000-4000-8000-000000000001",
            "actor": {"name": "Ada Lovelace", "account": {"homePage": "https://lms.test", "name": "u-3"}},
            "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
            "object": {"id": target, "definition": {"type": f"http://x.test/activities/{target_type}"}},
            "context": {"contextActivities": {"parent": [course]}, "extensions": {"http://x.test/session": "s3cret"}},
            "timestamp": TIME,
        } | fields

    @staticmethod
    def caliper(event_type, action, subject, **fields):
        return {
            "@context": "http://purl.imsglobal.org/ctx/caliper/v1p2",
            "type": event_type,
            "action": action,
            "actor": {"id": "https://lms.test/user/u-3", "type": "Person", "name": "Ada Lovelace"},
            "object": subject,
            "group": f"https://lms.test/course/{COURSE}",
            "session": "https://lms.test/sessions/s3cret",
            "eventTime": "2026-03-01T10:00:00.123Z",
        } | fields


@pytest.fixture(scope="session")
def write():
    return Platforms


@pytest.fixture(scope="session")
def decode():
    def decode(*documents):
        return decode_documents([d if isinstance(d, bytes) else json.dumps(d).encode() for d in documents])

    return decode


@pytest.fixture(scope="session")
def rows():
    def rows(decoded, *columns):
        events = Decoded.merge([Decoded(), decoded]).events
        return events.filter(events["kind"] != "alias").select(columns).rows()

    return rows


@pytest.fixture
def read(tmp_path):
    def read(content, name="events", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Decoded.merge([Decoded(), *open_events(path, ReadOptions(**options))])

    return read

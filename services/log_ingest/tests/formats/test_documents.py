import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_log_ingest.events import SCHEMA
from waypost_log_ingest.formats.documents import decode_documents

BEAT = {"learner_id": "007", "video_id": "v1", "time": "2026-03-01T10:00:00Z", "position": 5}
PERSONAL = ("ada_lovelace", "Lovelace", "192.0.2.7", "s3cret", "example.org")


@pytest.mark.parametrize(
    ("fields", "kind", "activity"),
    [
        ({"video_id": "v", "position": 0}, "heartbeat", None),
        ({"video_id": "v", "position": None}, "heartbeat", None),
        ({"video_id": "v"}, "view", None),
        ({"video_id": "v", "position": None, "seconds": 3}, "view", None),
        ({"video_id": "v", "position": 1, "kind": "play"}, "play", None),
        ({"question_id": 1, "correct": True, "video_id": "v"}, "answer", None),
        ({"course_id": "c", "kind": "comment", "video_id": "v"}, "activity", "comment"),
        ({"course_id": "c", "kind": "Reply", "video_id": ""}, "activity", "reply"),
        ({"video_id": "v", "kind": "", "question_id": ""}, "view", None),
        ({"course_id": "c", "kind": "view"}, "activity", "view"),
        ({"course_id": "c", "kind": "activity", "activity": "page"}, "activity", "page"),
        ({"course_id": "c", "role": "student"}, "enrolment", None),
        ({"alias": "b"}, "alias", None),
        ({"course_id": "c", "dropped": 0}, "outcome", None),
    ],
)
def test_a_rows_fields_tell_its_kind_alone_and_among_others(decode, fields, kind, activity):
    row = {"learner_id": 7} | fields
    others = [BEAT, {"learner_id": "a", "kind": "page", "activity": None, "correct": 0.5, "seconds": 1}]
    for documents in ([row], [row, *others]):
        event = decode(*documents).events.row(0, named=True)
        assert (event["learner_id"], event["kind"], event.get("activity")) == ("7", kind, activity)
        assert event.get("correct") == fields.get("correct")


def test_times_of_any_spelling_share_a_batch(decode):
    times = [1772359200, "2026-03-01T11:00:00.0009+01:00", 1772359200000, "2026-03-01 10:00:00", "1772359200"]
    assert list(decode(*(BEAT | {"time": time} for time in times)).events["time"]) == [
        datetime(2026, 3, 1, 10, tzinfo=UTC)
    ] * len(times)


@pytest.mark.parametrize(
    "bad",
    [
        b"",
        b"not json",
        b"12",
        b"{}",
        b'{"learner_id": "a"}',
        b'{"learner_id": "\xff", "video_id": "v"}',
        b'{"learner_id": "\\ud800", "video_id": "v"}',
        b'{"learner_id": "a", "video_id": "v", "position": NaN}',
        b'{"learner_id": "a", "video_id": "v", "position": 1e999}',
        b'{"learner_id": "a", "video_id": "v", "time": 1e300}',
        b'{"learner_id": "a", "video_id": "v", "time": "yesterday"}',
        b'{"learner_id": "a", "video_id": ["v"]}',
        b'{"learner_id": "a", "kind": "page", "count": 1' + b"0" * 60 + b"}",
        b'{"user_id":1,"seq":[{"video_id":"v","segment":[{"start_point":0,"end_point":1,"local_start_time":1e99}]}]}',
        b"[" * 50 + b"]" * 50,
        b"[" * 100_000 + b"]" * 100_000,
        b'{"statements": ' * 50 + b"{}" + b"}" * 50,
    ],
    ids=lambda bad: bad[-40:],
)
def test_a_bad_document_is_rejected_and_its_neighbours_kept(bad):
    good = json.dumps(BEAT).encode()
    decoded = decode_documents([good, bad, good], first_line=10)
    assert list(decoded.events["line"]) == [10, 12]
    assert [reject.line for reject in decoded.rejects] == [11]


def test_ignored_types_are_few_and_hold_no_url(write, decode):
    requests = [write.log(f"/u/ada_lovelace/{number}", {}) for number in range(3)]
    ignored = decode(*requests, *(write.log(f"custom.{number}", {}) for number in range(1000))).ignored
    assert (ignored.total(), ignored["openedx:/…"]) == (1003, 3)
    assert len(ignored) <= 201


def examples(write):
    block, score = write.block("problem", "a.b"), {"score": {"raw": 1, "max": 2}, "response": "ada_lovelace"}
    attempt = {"type": "Attempt", "assignee": "mailto:ada@example.org", "assignable": block}
    segment = {"start_point": 1, "end_point": 2, "speed": 1, "local_start_time": 1_600_000_000}
    return [
        write.log("play_video", {"id": "v1", "currentTime": 1, "token": "s3cret"}, "browser", context={}),
        write.log("problem_check", {"problem_id": block, "grade": 1, "max_grade": 2, "answers": ["ada@example.org"]}),
        write.log("edx.course.enrollment.activated", {"username": "ada_lovelace", "email": "ada@example.org"}),
        write.statement("answered", block, "question", actor={"mbox": "mailto:ada@example.org"}, result=score),
        write.statement(
            "played", "https://m.test/v?token=s3cret", "video", actor={"account": {"name": "a@example.org"}}
        ),
        write.caliper("GradeEvent", "Graded", attempt, generated={"scoreGiven": 1, "maxScore": 2}),
        write.caliper("MediaEvent", "Paused", {"id": "urn:v", "duration": "PT9S"}, target={"currentTime": "PT1S"}),
        {
            "user_id": "U_1",
            "problem_id": "Pm_1",
            "is_correct": 1,
            "submit_time": "2026-03-01 10:00:00",
            "name": "Lovelace",
        },
        BEAT | {"email": "ada@example.org", "ip": "192.0.2.7"},
        {"user_id": "U_1", "seq": [{"video_id": "V_1", "segment": [segment]}]},
    ]


@pytest.mark.parametrize("index", range(9))
def test_a_dead_letter_holds_nothing_personal_and_decodes_once_mended(write, decode, index):
    document = examples(write)[index]
    clock = next(name for name in ("time", "timestamp", "eventTime", "submit_time") if name in document)
    (reject,) = decode(document | {clock: "soon"}).rejects
    events = decode(document).events
    assert not [secret for secret in PERSONAL if secret in repr(reject) + repr(events.rows())]
    assert reject.learner_id == events["learner_id"][0]
    assert decode(reject.payload.encode()).rejects == [reject]
    assert decode(json.loads(reject.payload) | {clock: document[clock]}).events.equals(events)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**40), 10**40)
    | st.floats()
    | st.text(st.characters(), max_size=8)
    | st.sampled_from(["nan", "-inf", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "P999999999999D", "{"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.sampled_from(["id", "type", "x"]), values),
    max_leaves=3,
)


def damaged(data, value):
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 9)) == 9:
        return data.draw(VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value = value.copy()
    value[key] = damaged(data, value[key])
    return value


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(data=st.data())
def test_no_damage_raises_or_harms_another_record(write, decode, data):
    decoded = decode(*(damaged(data, document) for document in examples(write)), BEAT)
    assert decoded.events.filter(line=10).select("learner_id", "position").rows() == [("007", 5)]
    assert all(SCHEMA[name] == dtype for name, dtype in decoded.events.schema.items())
    assert not [secret for secret in PERSONAL if secret in repr(decoded.rejects)]

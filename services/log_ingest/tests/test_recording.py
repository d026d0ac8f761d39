from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import grpc
import pytest

from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost.log_ingest.v1.event_pb2 import Event
from waypost_log_ingest import file_import
from waypost_tables.options import TableError


def test_a_batch_answers_for_each_event_and_a_repeat_is_a_success(log):
    events = [
        log.answer(0),
        log.answer(1, correct=7),
        log.signal("heartbeat", 2),
        log.event("unspecified", 3),
        "{not json",
    ]
    for _ in range(2):
        assert log.record(*events) == ["recorded", "rejected", "rejected", "rejected", "rejected"]
    assert "correct must be from 0 to 1" in log.results[1].cause
    assert "position is missing" in log.results[2].cause
    assert len(log.history().events) == 1
    assert [(letter.origin, letter.line) for letter in log.dead_letters()] == [("grpc", line) for line in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    "fields",
    [
        {"learner_id": "a\0b"},
        {"learner_id": "".join(map(str, range(3000)))},
        {"position": float("nan")},
        {"position": -1},
        {"rate": float("inf")},
        {"event_time": {"seconds": 2**62}},
    ],
)
def test_an_impossible_value_is_rejected_alone(log, fields):
    bad = log.signal("heartbeat", 0, 0)
    bad.MergeFrom(Event(**fields))
    assert log.record(bad, log.answer(0)) == ["rejected", "recorded"]
    assert len(log.dead_letters()) == 1


def test_ids_and_text_come_back_as_sent(log):
    awkward = ["007", "7", "\\N", '"', "a,b\nc", "'; DROP TABLE events; --", "%s :id", "\\.", "学生"]
    log.record(*(log.event("activity", 0, each, course_id=each, activity="comment", text=each) for each in awkward))
    assert sorted(log.table("activity")["learner_id", "course_id", "text"].rows()) == [
        (a,) * 3 for a in sorted(awkward)
    ]


def test_addresses_in_text_are_not_stored(log):
    log.record(log.event("activity", 0, course_id="c", activity="comment", text="write to a.b@example.org!"))
    assert log.table("activity")["text"].to_list() == ["write to [address]!"]


def test_a_repeat_within_a_call_is_stored_once(log):
    assert log.record(log.answer(0), log.answer(1), log.answer(0)) == ["recorded"] * 3
    assert len(log.history().events) == 2


def test_with_an_id_the_earliest_time_wins(log):
    for at in (20, 10, 30):
        log.record(log.answer(at, correct=at / 100, event_id="one"))
    log.record(log.answer(40, "another", event_id="one"))
    assert log.table("answers")["question_id", "correct"].rows() == [("q", 0.1), ("another", 1)]


def test_live_events_without_a_time_are_each_real(log):
    log.record(log.answer(None), log.answer(None))
    assert len(log.history().events) == 2


def test_identical_rows_of_a_file_are_retries_however_it_is_batched(log, monkeypatch):
    text = "learner_id,question_id,correct,time\n" + "ann,q,0,2026-01-01\n" * 3 + "ann,q,1,2026-01-01\n"
    log.import_text(text)
    assert log.table("answers")["correct"].to_list() == [0, 0, 0, 1]
    monkeypatch.setattr(file_import, "_BATCH_ROWS", 1)
    monkeypatch.setattr("waypost_log_ingest.uploading._MESSAGE_BYTES", 1)
    log.import_text(text)
    assert log.table("answers")["correct"].to_list() == [0, 0, 0, 1]


def test_a_different_untimed_file_needs_append_or_replace(log):
    first, second = "learner_id,video_id\nann,b\nann,a\nann,b\n", "learner_id,video_id\nbob,a\nann,b\n"
    log.import_text(first)
    log.import_text(first + "cy,a\n")
    with pytest.raises(TableError, match=r"'ann'.*--replace.*--append"):
        log.import_text(second)
    assert (log.sequence().video_ids, log.sequence("bob").video_ids) == (["b", "a", "b"], [])
    for _ in range(2):
        log.import_text(second, "append")
    appended = log.sequence()
    assert appended.video_ids == ["b", "a", "b", "b"]
    log.import_text("learner_id,video_id\nann,z\n", "replace")
    assert (log.sequence(cursor=appended.cursor).video_ids, log.sequence("cy").video_ids) == (["z"], ["a"])


def test_bad_rows_are_reported_by_line_and_good_ones_kept(log, capsys):
    text = "learner_id,question_id,correct,time\nann,q,1,2026-01-01\nann,q,maybe,2026-01-02\nann,q,2,2026-01-03\n"
    assert log.import_text(text) == 2
    report = capsys.readouterr().err
    assert "events.csv, line 3:" in report
    assert "events.csv, line 4: correct must be from 0 to 1" in report
    assert len(log.history().events) == 1


def test_a_dead_letter_can_be_replayed_once_its_cause_is_gone(log):
    log.record(log.event("alias", learner_id="ann", alias="x"))
    assert log.record(log.event("alias", learner_id="bob", alias="x"), "{") == ["rejected", "rejected"]
    replay = pb.ReplayDeadLettersRequest(ids=[letter.id for letter in log.dead_letters()])
    assert "another learner" in log.stub.ReplayDeadLetters(replay).rejected[replay.ids[0]]
    log.record(log.event("alias", learner_id="ann", alias="bob"))
    assert log.stub.ReplayDeadLetters(replay).accepted == 1
    unused = pb.ReplayDeadLettersRequest(corrections={replay.ids[1]: '{"event_type": "other", "context": {}}'})
    assert not log.stub.ReplayDeadLetters(unused).accepted
    assert len(log.dead_letters()) == 1


def test_a_source_keeps_two_sites_learners_apart(log):
    log.record(log.answer(0, learner_id="3"), log.event("alias", learner_id="3", alias="uuid"), source="north")
    log.record(log.answer(0, learner_id="3"), log.answer(1, learner_id="uuid"), source="south")
    log.record(log.answer(1, learner_id="uuid"), source="north")
    assert log.table("answers")["learner_id"].to_list() == ["north:3", "north:3", "south:3", "south:uuid"]


def test_aliases_chain_and_any_id_reads_the_history(log):
    log.record(*(log.answer(at, learner_id=name) for at, name in enumerate("abc")))
    for alias, learner_id in ("ab", "bc", "ca"):
        assert log.record(log.event("alias", learner_id=learner_id, alias=alias)) == ["recorded"]
    assert {(log.history(name).learner_id, len(log.history(name).events)) for name in "abc"} == {("c", 3)}


def test_retention_deletes_old_events_and_keeps_roles(open_log, database_url):
    log = open_log(database_url=database_url)
    now = (datetime.now(UTC) - log.origin).total_seconds()
    old = [log.answer(now - 10 * 86_400), *log.beats(now - 10 * 86_400, [0, 5])]
    log.record(*old, log.answer(now, "recent"), log.event("enrolment", now - 10**6, course_id="c", role="staff"))
    cursor = log.history().cursor

    log = open_log(retention_days=7)
    log.upkeep.sweep()
    assert log.record(*old) == ["ignored"] * 3
    history = log.history(cursor=cursor)
    assert history.reset
    assert ([event.question_id or event.role for event in history.events], history.viewings) == (
        ["staff", "recent"],
        [],
    )


def test_calls_at_once_each_get_their_own_answers(log):
    def call(number):
        events = [log.answer(number, f"q{place}", correct=1 + place % 2) for place in range(number % 4)]
        request = pb.RecordEventsRequest(events=events, documents=[f"{{{number}"], source=f"site{number % 7 // 6}")
        return [result.disposition == pb.DISPOSITION_RECORDED for result in log.stub.RecordEvents(request).results]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(call, range(40)))
    assert answers == [[*[True, False, True][: number % 4], False] for number in range(40)]
    assert log.table("answers").height == 40
    assert {letter.line for letter in log.dead_letters() if letter.payload} == {1}


def test_too_many_events_are_refused(open_log):
    with pytest.raises(grpc.RpcError) as refusal:
        open_log().record(*[Event()] * 50_001)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_an_outage_is_unavailable_and_passes(open_log, postgres):
    log = open_log(database_url=postgres.new_database())
    log.record(log.answer(0))
    postgres.stop()
    try:
        with pytest.raises(grpc.RpcError) as outage:
            log.record(log.answer(1))
    finally:
        postgres.start()
    assert outage.value.code() == grpc.StatusCode.UNAVAILABLE
    log.record(log.answer(1))
    assert len(log.history().events) == 2

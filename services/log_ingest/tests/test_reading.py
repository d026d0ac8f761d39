from datetime import timedelta

from waypost.catalog.v1.catalog_pb2 import Placement, Question, UpsertRequest
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.log_ingest.v1 import log_ingest_pb2 as pb
from waypost_log_ingest import exports


def test_a_cursor_gets_what_is_new_or_a_reset(log):
    def follow():
        nonlocal cursor
        history = log.history(cursor=cursor)
        cursor = history.cursor
        return history.reset, [event.question_id for event in history.events]

    cursor = ""
    log.record(log.answer(10, "a"))
    assert follow() == (True, ["a"])
    log.record(log.answer(10, "a"), log.answer(99, learner_id="bob"))
    assert follow() == (False, [])
    log.record(log.answer(30, "c", event_id="c"))
    assert follow() == (False, ["c"])
    log.record(log.answer(20, "late"))
    assert follow() == (True, ["a", "late", "c"])
    log.record(log.answer(25, "c", event_id="c"))
    assert follow() == (True, ["a", "late", "c"])


def test_the_watch_sequence_is_sent_only_when_it_changed(log):
    log.record(log.event("view", 100, video_id="b"), *log.beats(0, [0], video_id="a"))
    log.record(*log.beats(5, [5], video_id="a"))
    first = log.sequence()
    assert (first.reset, first.video_ids) == (True, ["a", "b"])
    log.record(log.answer(0), *log.beats(0, [0], learner_id="bob"))
    log.upkeep.settle()
    assert not log.sequence(cursor=first.cursor).reset
    log.record(*log.beats(200, [0], video_id="c"))
    assert log.sequence(cursor=first.cursor).video_ids == ["a", "b", "c"]
    assert log.sequence("bob", first.cursor).video_ids == ["v"]


def test_an_export_in_many_ranges_equals_one_in_one(log, monkeypatch):
    for learner_id in "dbcae":
        log.record(*log.beats(0, [0, 5], learner_id=learner_id), log.event("view", 50, learner_id, video_id="w"))
        log.record(*log.beats(10, [10], learner_id=learner_id))
    whole = log.table()
    monkeypatch.setattr(exports, "_RANGE_ROWS", 2)
    assert log.table().equals(whole)
    assert whole["learner_id", "seconds"].rows() == [(name, each) for name in "abcde" for each in (10, None)]


def test_an_empty_export_has_its_columns(log):
    for table in ("viewings", "answers", "activity", "enrolments", "outcomes"):
        assert {"learner_id", "course_id"} < set(log.table(table, course_id="c", exclude_staff=True).columns)


def test_export_by_course_and_date(log):
    log.add_video("placed", placements=[Placement(course_id="c")])
    views = [("placed", ""), ("placed", "other"), ("named", "c"), ("stray", "")]
    log.record(*(log.event("view", at, video_id=v, course_id=c) for at, (v, c) in enumerate(views)))
    assert log.table(course_id="c")["video_id"].to_list() == ["placed", "named"]
    second = log.origin + timedelta(seconds=2)
    assert log.table(since_time=second, until_time=second)["video_id"].to_list() == ["named"]
    unmatched = log.stub.ListUnmatchedVideos(pb.ListUnmatchedVideosRequest()).videos
    assert [video.video_id for video in unmatched] == ["named", "stray"]


def test_an_import_names_the_ids_that_the_catalogue_lacks(log, capsys):
    answers = "learner_id,course_id,question_id,correct,time\nann,c,q,1,2026-03-02\nann,old/c,stray,1,2026-03-02\n"
    log.import_text(answers)
    assert "not in the catalogue" not in capsys.readouterr().err
    content = UpsertRequest(courses=[{"course_id": "c"}], questions=[Question(question_id="q", course_ids=["c"])])
    CatalogServiceStub(log.node.channel).Upsert(content)
    log.import_text(answers)
    said = capsys.readouterr().err
    assert "1 course ids not in the catalogue: 'old/c'" in said
    assert "1 question ids not in the catalogue: 'stray'" in said


def test_an_answer_without_a_course_counts_where_its_question_is_asked(log):
    CatalogServiceStub(log.node.channel).Upsert(UpsertRequest(questions=[Question(question_id="q", course_ids=["c"])]))
    log.record(log.answer(0), log.answer(1, course_id="other"), log.answer(2, "stray"), log.answer(3, learner_id="bob"))
    assert log.table("answers", course_id="c")["learner_id", "question_id"].rows() == [("ann", "q"), ("bob", "q")]


def test_revisions_tell_whose_rows_changed(log):
    def revisions():
        return log.stub.GetRevision(pb.GetRevisionRequest(learner_id="ann"))

    assert revisions().learner_revision == 0
    log.record(log.answer(0))
    first = revisions()
    log.record(log.answer(0, learner_id="bob"))
    assert revisions().revision > first.revision
    assert revisions().learner_revision == first.learner_revision > 0
    log.record(*log.beats(0, [0]))
    assert revisions().learner_revision == revisions().revision
    log.record(log.event("alias", learner_id="bob", alias="ann"))
    assert (revisions().learner_id, revisions().reset_revision) == ("bob", revisions().revision)


def test_staff_can_be_left_out(log):
    log.record(
        log.event("enrolment", 0, course_id="taught", role="Teacher"),
        log.event("enrolment", 1, course_id="taught", role="student"),
    )
    for learner_id in ("ann", "bob"):
        log.record(*(log.event("view", 0, learner_id, video_id="v", course_id=c) for c in ("taught", "taken", "")))
    kept = log.table(exclude_staff=True)["learner_id", "course_id"].rows()
    assert kept == [("ann", "taken"), ("bob", "taught"), ("bob", "taken"), ("bob", None)]


def test_an_enrolment_is_the_sum_of_its_events(log):
    day = [log.origin + timedelta(days=days) for days in range(3)]
    log.record(log.event("enrolment", 0, course_id="c", role="student", start_time=day[0]))
    log.record(log.event("enrolment", 1, course_id="c", end_time=day[1]))
    assert log.table("enrolments")["role", "start", "end"].rows() == [("student", day[0], day[1])]
    log.record(log.event("enrolment", 2, course_id="c", start_time=day[2]))
    for role in ("staff", "student", "staff"):
        log.import_text(f"learner_id,course_id,role\nann,c,{role}\n")
        assert log.table("enrolments")["role", "start", "end"].rows() == [(role, day[2], None)]


def test_of_two_roles_in_a_table_the_staff_one_counts(log):
    log.import_text("learner_id,course_id,role\nann,c,teacher\nann,c,student\n")
    assert log.table("enrolments")["role"].to_list() == ["teacher"]


def test_pseudonyms_are_stable_and_hide_ids_and_text(log):
    log.record(log.answer(0), log.event("activity", 0, course_id="c", activity="comment", text="I am ann"))
    activity, answers = (log.table(name, pseudonymise=True) for name in ("activity", "answers"))
    assert activity["learner_id"].equals(answers["learner_id"])
    assert "ann" not in activity.write_csv()

from datetime import UTC, datetime

import pytest

from waypost_log_ingest.formats import ids

VIDEO = "https://w3id.org/xapi/video/extensions/"
MOMENT = datetime(2026, 3, 1, 10, 0, 0, 123_000, UTC)


def test_a_seek_is_the_same_in_three_formats(write, decode, rows):
    url = f"https://lms.test/xblock/{write.block('video', 'v1')}"
    place = {"type": "MediaLocation", "currentTime": "PT1M2.34567S", "extensions": {"newTime": "PT10S"}}
    decoded = decode(
        write.log("seek_video", {"id": "i4x-Uni-Physics-video-v1", "old_time": 62.34567, "new_time": 10}, "browser"),
        write.statement(
            "seeked", url, "video", result={"extensions": {f"{VIDEO}time-from": 62.346, f"{VIDEO}time-to": 10}}
        ),
        write.caliper("MediaEvent", "JumpedTo", {"id": url, "type": "VideoObject"}, target=place),
    )
    seek = ("seek", write.course, "v1", MOMENT, 62.346, 10, None)
    assert rows(decoded, "kind", "course_id", "video_id", "time", "position", "seek_to", "event_id") == [seek] * 3
    assert rows(decoded, "line", "learner_id") == [(0, "3"), (1, "u-3"), (2, "u-3")]


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("edx.video.played", {"current_time": 0, "duration": 0}, ("play", 0, None, None)),
        ("edx.video.paused", {"current_time": "12.5", "duration": 90}, ("pause", 12.5, None, 90)),
        ("edx.video.stopped", {"currentTime": 90}, ("stop", 90, None, None)),
        ("edx.video.position.changed", {"old_time": 0, "current_time": 5, "new_time": 5}, ("seek", 0, None, None)),
        ("speed_change_video", {"current_time": 3, "new_speed": "1.50"}, ("speed", 3, 1.5, None)),
    ],
)
def test_mobile_and_routed_spellings(write, decode, rows, name, data, expected):
    data = data | {"module_id": write.block("video", "v1")}
    decoded = decode({"name": name, "data": data, "timestamp": "2026-03-01T10:00:00Z", "context": {"user_id": 3}})
    assert rows(decoded, "video_id", "kind", "position", "rate", "duration") == [("v1", *expected)]


def test_one_submission_is_one_answer_with_one_id_in_every_format(write, decode, rows):
    problem, score = write.block("problem", "q1"), {"score": {"raw": 2, "max": 3, "scaled": 0.67}, "success": False}
    whole = {"id": problem, "definition": {"type": "http://adlnet.gov/expapi/activities/cmi.interaction"}}
    part = {"result": {"success": True}, "context": {"contextActivities": {"parent": whole}}}
    attempt = {"type": "Attempt", "assignee": "https://lms.test/user/u-3", "assignable": problem}
    decoded = decode(
        write.log("problem_check", "input_q1_2_1=a", "browser"),
        write.log(
            "edx.grades.problem.submitted", {"problem_id": problem, "weighted_earned": 4, "weighted_possible": 6}
        ),
        write.log("problem_check", {"problem_id": problem, "grade": 2, "max_grade": 3}),
        [
            write.statement("attempted", problem, "question", result=score),
            write.statement("evaluated", problem, "cmi.interaction", result=score),
            write.statement("evaluated", f"{problem}_2_1", "cmi.interaction", **part),
        ],
        write.caliper("GradeEvent", "Graded", attempt, actor="urn:grader", generated={"scoreGiven": 2, "maxScore": 3}),
    )
    assert rows(decoded, "line", "learner_id") == [(2, "3"), (3, "u-3"), (4, "u-3")]
    assert set(rows(decoded, "kind", "question_id", "correct")) == {("answer", "q1", 2 / 3)}
    assert len(set(decoded.events["event_id"].drop_nulls())) == 1
    assert (decoded.ignored.total(), decoded.rejects) == (4, [])


def test_a_block_that_logs_only_its_grade_is_an_answer(write, decode, rows):
    block = write.block("drag-and-drop-v2", "d1")
    grade = {"problem_id": block, "user_id": "9", "weighted_earned": 1, "weighted_possible": 4}
    decoded = decode(
        write.log("edx.grades.problem.submitted", grade),
        write.statement("attempted", block, "question", result={"score": {"raw": 1, "max": 4}}),
    )
    assert rows(decoded, "learner_id", "question_id", "correct") == [("9", "d1", 0.25), ("u-3", "d1", 0.25)]


def test_an_externally_graded_problem_counts_when_its_grade_arrives(write, decode, rows):
    problem = {"problem_id": write.block("problem", "q1")}
    queued = problem | {"grade": 0, "max_grade": 1, "correct_map": {"q1_2_1": {"queuestate": {"key": "k"}}}}
    graded = problem | {"user_id": "3", "weighted_earned": 1, "weighted_possible": 1}
    decoded = decode(
        write.log("problem_check", queued),
        write.log("edx.grades.problem.submitted", graded, context={"path": "/courses/c/xqueue/3/q1/score_update"}),
    )
    assert rows(decoded, "line", "learner_id", "correct") == [(1, "3", 1)]


def test_an_ungraded_problem_is_no_answer_and_no_error(write, decode):
    decoded = decode(write.log("problem_check", {"problem_id": "q1", "grade": 0, "max_grade": 0}))
    assert (len(decoded.events), decoded.rejects, decoded.ignored.total()) == (0, [], 1)


def test_an_enrolment_belongs_to_its_subject_and_leaves_the_role_alone(write, decode, rows):
    subject = {"user_id": 8, "course_id": "other"}
    names = ("enrollment.activated", "enrollment.deactivated", "grade.passed.first_time")
    decoded = decode(*(write.log(f"edx.course.{name}", subject) for name in names))
    assert set(rows(decoded, "learner_id", "course_id", "time", "role")) == {("8", "other", MOMENT, None)}
    assert rows(decoded, "start", "end", "passed") == [(MOMENT, None, None), (None, MOMENT, None), (None, None, True)]
    assert "whose" in decode(write.log("edx.course.enrollment.activated", {"course_id": "c"})).rejects[0].cause


def test_staff_are_known_from_grants_posts_and_memberships(write, decode, rows):
    form = {"unique_student_identifier": ["grace"], "rolename": ["staff"], "action": ["allow"]}
    decoded = decode(
        write.log("/courses/c/instructor/api/modify_access", {"POST": form}),
        write.log("edx.forum.thread.created", {"body": "Hi", "user_course_roles": ["instructor"]}),
        write.caliper("SessionEvent", "LoggedIn", "urn:app", membership={"roles": ["Instructor#Grader"]}),
        write.caliper("SessionEvent", "LoggedIn", "urn:app", membership={"roles": ["Learner"]}),
    )
    roles = [row for row in rows(decoded, "learner_id", "role") if row[1]]
    assert roles == [(ids.name_id("grace"), "staff"), ("3", "instructor"), ("u-3", "instructor")]


def test_an_event_with_only_a_name_joins_through_an_alias(write, decode):
    play = write.log("play_video", {"id": "v1"}, "browser")
    old = decode(play | {"context": {}}).events
    aliases = decode(play, play).events.filter(kind="alias")
    assert aliases.select("alias", "learner_id").rows() == [(old["learner_id"].item(), "3")]
    assert "ada" not in old["learner_id"].item()


def test_a_server_event_makes_no_alias_since_staff_may_act_for_a_learner(write, decode):
    assert list(decode(write.log("showanswer", {})).events["kind"]) == ["activity"]


def test_posts_are_comments_and_replies_with_plain_text(write, decode, rows):
    decoded = decode(
        write.log("edx.forum.thread.created", {"title": "Why?", "body": "<p>Is a &lt; b?</p>"}),
        write.log("edx.forum.response.created", {"body": "If a < c and c > b, who knows"}),
        write.statement("commented", "https://lms.test/page", "page", result={"response": "Nice"}),
        write.caliper("MessageEvent", "Posted", {"type": "Message", "body": "Yes", "replyTo": "urn:post"}),
    )
    assert rows(decoded, "activity", "text") == [
        ("comment", "Why?\nIs a < b?"),
        ("reply", "If a < c and c > b, who knows"),
        ("comment", "Nice"),
        ("reply", "Yes"),
    ]


def test_the_video_profile_outside_open_edx(write, decode, rows):
    def statement(verb, **extensions):
        context = {"extensions": {f"{VIDEO}{name}": value for name, value in extensions.items()}}
        actor, result = {"mbox": "mailto:ada@example.org"}, {"extensions": {f"{VIDEO}time": 7}}
        return write.statement(verb, "https://media.test/v1", "video", actor=actor, result=result, context=context)

    verbs = [statement("played", length=60), statement("interacted", speed="2x"), statement("interacted", volume=1)]
    decoded = decode({"statements": [*verbs, statement("completed"), statement("terminated")]})
    assert rows(decoded, "kind", "rate", "duration") == [
        ("play", None, 60),
        ("speed", 2, None),
        ("heartbeat", None, None),
        ("stop", None, None),
    ]
    assert set(rows(decoded, "learner_id", "video_id")) == {
        (ids.address_id("ada@example.org"), "https://media.test/v1")
    }


def test_a_caliper_envelope_keeps_its_good_events(write, decode, rows):
    jump = write.caliper("MediaEvent", "JumpedTo", "https://media.test/v1", target={"currentTime": "PT05M21S"})
    entity = {"@context": jump["@context"], "id": "urn:book", "type": "Document"}
    wrong = [jump | {"action": "Deleted"}, jump | {"object": {"id": "urn:ada", "type": "Person"}}]
    decoded = decode({"sensor": "urn:sensor", "data": [entity, *wrong, jump]})
    assert rows(decoded, "kind", "position", "seek_to") == [("seek", None, 321)]
    assert [reject.learner_id for reject in decoded.rejects] == ["u-3", "u-3"]
    assert decoded.ignored == {"caliper:entity": 1}


def test_a_mooccubex_segment_is_a_play_and_a_pause(decode, rows):
    segment = {"start_point": 10, "end_point": 40, "speed": 1.5, "local_start_time": 1_600_000_000}
    decoded = decode({"user_id": "U_1", "seq": [{"video_id": "V_2", "segment": [segment]}]})
    assert rows(decoded, "kind", "video_id", "position", "rate") == [
        ("play", "V_2", 10, 1.5),
        ("pause", "V_2", 40, 1.5),
    ]
    assert list(decoded.events["time"].dt.epoch("s")) == [1_600_000_000, 1_600_000_020]


def test_mooccubex_answers_posts_and_enrolments(decode, rows):
    time = "2026-03-01 18:00:00.123"
    decoded = decode(
        {"user_id": "U_1", "problem_id": "Pm_5", "is_correct": 1, "score": None, "submit_time": time},
        {"id": "Cm_1", "user_id": 1, "text": "好", "resource_id": "V_2", "create_time": time},
        {"id": "Rp_1", "user_id": "U_1", "text": "对", "create_time": time},
        {"id": "U_1", "name": "Ada", "course_order": [7], "enroll_time": [time]},
    )
    assert set(rows(decoded, "learner_id", "time")) == {("U_1", MOMENT)}
    assert rows(decoded, "correct", "activity", "video_id", "course_id") == [
        (1, None, None, None),
        (None, "comment", "V_2", None),
        (None, "reply", None, None),
        (None, None, None, "C_7"),
    ]

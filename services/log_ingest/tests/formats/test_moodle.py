from datetime import UTC, datetime

import pytest

from waypost_tables.options import TableError

HEADER = "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin,IP address"
PAGE = "'12' viewed the 'page' activity with course module id '34'."
COURSE = "'12' viewed the course with id '7'."
QUIZ = """\
Surname,First name,ID number,Email address,State,Started on,Completed,Time taken,Grade/10.00,Q. 1 /2.00,Q. 2 /8.00
Lovelace,Ada,S1,Ada@example.org,Finished,1 March 2026  1:50 PM,1 March 2026  2:07 PM,17 mins,1.00,1.00,-
Hopper,Grace,12,,Finished,1 March 2026  1:50 PM,1 March 2026  2:09 PM,19 mins,8.00,Requires grading,8.00
Turing,Alan,S3,alan@example.org,In progress,1 March 2026  1:50 PM,-,-,-,-,-
Overall average,,,,,,,,4.50,1.00,8.00
"""


def log(*descriptions, time="17/10/21, 14:07", header=HEADER):
    row = '"{}",Ada Lovelace,-,Page: Week 1,Page,Viewed,The user with id {},web,192.0.2.7'
    return "\n".join([header, *(row.format(time, description) for description in descriptions)])


@pytest.mark.parametrize("text", [log(PAGE), QUIZ])
def test_a_time_zone_is_needed(read, text):
    with pytest.raises(TableError, match="--time-zone"):
        read(text)


@pytest.mark.parametrize("header", [HEADER, "Zeit,Name,Betroffen,Kontext,Komponente,Ereignis,Beschreibung,Herkunft,IP"])
def test_rows_take_their_ids_from_descriptions_and_their_course_from_the_file(read, rows, header):
    post = "'12' has created the post with id '5' in the discussion with id '2' in the forum with course module id '9'."
    decoded = read(log(PAGE, post, COURSE, "'12' has logged in.", header=header), time_zone="Europe/Berlin")
    assert rows(decoded, "line", "kind", "activity", "video_id") == [
        (2, "activity", "page", "34"),
        (2, "view", None, "34"),
        (3, "activity", "reply", None),
        (4, "activity", "page", None),
    ]
    assert set(rows(decoded, "learner_id", "course_id", "time")) == {
        ("12", "7", datetime(2021, 10, 17, 12, 7, tzinfo=UTC))
    }
    assert decoded.ignored == {"moodle:logged": 1}


def test_enrolments_and_roles_belong_to_the_affected_user(read, rows):
    text = log(
        "'2' enrolled the user with id '12' using the enrolment method 'manual' in the course with id '7'.",
        "'2' assigned the role with id '3' to the user with id '13'.",
        "'2' unassigned the role with id '5' from the user with id '13'.",
        "'2' unenrolled the user with id '14' using the enrolment method 'manual' from the course with id '7'.",
        "'15' updated the 'page' activity with course module id '34'.",
    )
    found = rows(read(text, time_zone="UTC"), "learner_id", "role", "start", "end")
    time = datetime(2021, 10, 17, 14, 7, tzinfo=UTC)
    assert found == [
        ("12", None, time, None),
        ("13", "teacher", None, None),
        ("14", None, None, time),
        ("15", "teacher", None, None),
    ]


@pytest.mark.parametrize(
    ("written", "month", "day", "hour"),
    [
        ("5/03/21, 14:07", 3, 5, 13),
        ("10/11/21, 14:07:00", 11, 10, 13),
        ("03/5/21, 14:07", 3, 5, 13),
        ("10/17/2021 14:07", 10, 17, 12),
        ("31/10/21, 02:07", 10, 31, 0),  # The clocks showed it twice.
    ],
)
def test_times(read, rows, written, month, day, hour):
    decoded = read(log(COURSE, time=written), time_zone="Europe/Berlin")
    assert rows(decoded, "time") == [(datetime(2021, month, day, hour, 7, tzinfo=UTC),)]


def test_a_date_that_a_spreadsheet_made_ambiguous_is_an_error(read):
    with pytest.raises(TableError, match=r"line 2.*--day-first"):
        read(log(COURSE, time="3/5/2021 14:07"), time_zone="UTC")


def test_a_bad_time_is_a_reject_without_personal_data(read):
    (reject,) = read(log(PAGE, time="Ada"), time_zone="UTC").rejects
    assert (reject.line, reject.learner_id, "Ada" in repr(reject)) == (2, "12", False)


def test_each_mark_of_a_finished_attempt_is_an_answer(read, rows):
    decoded = read(QUIZ, "PHY-Week 1-grades (2).csv", time_zone="Europe/Berlin")
    assert rows(decoded, "line", "question_id", "correct", "time") == [
        (2, "PHY-Week 1:Q1", 0.5, datetime(2026, 3, 1, 13, 7, tzinfo=UTC)),
        (3, "PHY-Week 1:Q2", 1, datetime(2026, 3, 1, 13, 9, tzinfo=UTC)),
    ]
    assert (decoded.rejects, decoded.ignored.total()) == ([], 2)


def test_the_user_list_joins_a_quiz_report_to_the_log(read):
    answers = read(QUIZ, time_zone="UTC").events
    users = read("id,username,email,idnumber\n12,ada,ada@example.org,S1\n13,grace,,12\n14,alan,,S1\n")
    joined = answers.join(users.events, left_on="learner_id", right_on="alias", maintain_order="left")
    assert list(joined["learner_id_right"]) == ["12", "13"]
    assert [reject.line for reject in users.rejects] == [2, 4]  # They share an ID number.
    assert "example.org" not in repr(joined.rows()) + repr(users.events.rows())

import pytest

from waypost_tables.kinds import KINDS, kind_of
from waypost_tables.options import ReadOptions, TableError


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_told_by_its_needed_columns_and_by_all_of_them(name):
    assert kind_of(KINDS[name].needs) == name
    assert kind_of([*KINDS[name].columns, "browser"]) == name


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("Learner ID,videoId, TIME ", "views"),
        ("learner_id,course_id,time,kind,video_id", "activity"),
        ("learner_id,question_id,correct,video_id,time", "answers"),
        ("learner_id,video_id,title,chapter,duration,course_title", "views"),
        ("question_id,video_id,text", "questions"),
        ("course_id,text", "objectives"),
        ("id,text", "objectives"),
    ],
)
def test_overlapping_headers(header, kind):
    assert kind_of(header.split(",")) == kind


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("learner_id,video_id,position", "as heartbeats it lacks time"),
        ("learner_id,video_id,time,kind", "as activity it lacks course_id"),
        ("learner_id,video_id,question_id,score", "as answers it lacks correct"),
        ("learner_id,video_id,time,position,seconds", "--kind heartbeats"),
        ("learner_id,course_id", "as enrolments it lacks role"),
        ("learner_id,course_id,role,dropped", "--kind outcomes"),
        ("user,video_id,time", "as views it lacks learner_id"),
        ("user_id,video_id", "--map 'user_id=learner_id'"),
        ("learner_id,video_id,Timestamp", "--map 'Timestamp=time'"),
        ("course_id,title,chapter,duration", "as videos it lacks video_id"),
        ("a,b", "heartbeats need learner_id, video_id, time, position"),
    ],
)
def test_an_unclear_header_is_never_guessed(header, advice):
    with pytest.raises(TableError, match=advice):
        kind_of(header.split(","))


def test_options_settle_the_header(read):
    text = "User,video_id,position,learner_id\nu,v,3,other\n"
    result = read(text, kind="views", renames={"user": "learner_id"})
    assert (result.kind, result.rows) == ("views", [("u", "v")])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("video_id,Video ID\na,b\n", {}, "both video_id"),
        ("video_id,video_id\na,b\n", {}, "both video_id"),
        ("video_id\na\n", {"kind": "films"}, "the kinds are heartbeats"),
        ("video_id\na\n", {"kind": "views"}, "lacks learner_id"),
        ("clip\na\n", {"renames": {"video_id": "clip"}}, "the order is theirs=ours"),
    ],
)
def test_header_errors_name_the_file(read, text, options, message):
    with pytest.raises(TableError, match=rf"table\.csv: .*{message}"):
        read(text, **options)


@pytest.mark.parametrize("options", [{"time_zone": "Mars/Olympus"}, {"encoding": "klingon"}, {"encoding": "zip"}])
def test_unknown_option_values(options):
    with pytest.raises(TableError, match="is unknown"):
        ReadOptions(**options)

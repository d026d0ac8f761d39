import json

import pytest

from waypost_cli import importing

COURSE = "course-v1:Org+CS+2026"
OLX = """<course url_name="2026" org="Org" course="CS" display_name="CS"><chapter url_name="c" display_name="Week 1">
<video url_name="abc" display_name="Loops"><transcript language="en" src="abc.srt"/></video>
<problem url_name="p1"><p>Why loop?</p></problem></chapter></course>"""
SRT = "".join(f"{at}\n00:00:{at}0,000 --> 00:00:{at}9,000\ncue {at}\n\n" for at in range(5))


@pytest.fixture(autouse=True)
def enriched(monkeypatch):
    calls = []
    monkeypatch.setattr(importing.enricher, "catch_up", calls.append)
    return calls


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else "\n".join(json.dumps(record) for record in content)
        (folder / name).write_text(text)
    return folder


def played(kind, second, position):
    return {
        "event_type": kind,
        "event_source": "browser",
        "time": f"2026-03-01T10:00:{second:02}Z",
        "context": {"user_id": 7, "course_id": COURSE},
        "event": json.dumps({"id": "i4x-Org-CS-video-abc", "currentTime": position}),
    }


def test_an_export_and_its_log_give_the_text_that_was_watched(waypost, tmp_path, enriched):
    log = [played("play_video", 0, 10), played("pause_video", 22, 32)]
    folder = write(tmp_path / "in", {"z/course.xml": OLX, "z/static/abc.srt": SRT, "tracking.log": log})
    assert "not in the catalogue" not in waypost("import", folder).err
    assert [(row["video_id"], row["text"]) for row in waypost.rows("watched", "7")] == [("abc", "cue 1 cue 2")]
    assert [row["text"] for row in waypost.rows("catalog", "list", "questions", "--course", COURSE)] == ["Why loop?"]
    assert len(waypost.rows("catalog", "subtitles", "abc")) == 5

    assert "nothing changed" in waypost("import", "--no-enrich", folder / "z").err
    waypost("import", folder / "tracking.log")
    assert len(enriched) == 1

    waypost("catalog", "delete", "--question", "p1")
    assert waypost.rows("catalog", "list", "questions") == []


def test_subtitles_that_a_table_names_make_no_videos_of_their_own(waypost, tmp_path):
    folder = write(tmp_path / "in", {"videos.csv": "video_id,subtitles\nv,subs/01.srt\n", "subs/01.srt": SRT})
    waypost("import", folder)
    (folder / "subs/01.srt").write_text(SRT.replace("cue", "line"))
    waypost("import", "--resume", folder)
    assert [row["video_id"] for row in waypost.rows("catalog", "list")] == ["v"]
    assert waypost.rows("catalog", "subtitles", "v")[0]["text"] == "line 0"


def test_one_course_id_cannot_name_two_exports(waypost, tmp_path):
    folder = write(tmp_path / "in", {"a/course.xml": OLX, "b/course.xml": OLX})
    assert "--course-id" in waypost("import", folder, "--course-id", "x", status=2).err


def test_mooccubex_content_joins_its_events(waypost, tmp_path):
    resources = [
        {"titles": ["第一章", "二叉树", "Video"], "resource_id": "V_1", "chapter": "1.1.1"},
        {"titles": ["第一章", None, "习题"], "resource_id": "Ex_4", "chapter": "1.2"},
    ]
    segment = {"start_point": 0, "end_point": 5, "speed": 1, "local_start_time": 1600000000}
    files = {
        "entities/course.json": [{"id": "C_9", "name": "数据结构", "field": [], "resource": resources}],
        "entities/video.json": [{"ccid": "AB", "name": "Video", "start": [0, 9], "end": [4, 12], "text": ["树", "根"]}],
        "entities/problem.json": [{"problem_id": 5, "exercise_id": "Ex_4", "content": "哪个?", "option": {"A": "树"}}],
        "entities/teacher.json": [{"id": "T_1", "name": "x"}],
        "relations/course-field.json": [{"course_id": 9, "course_name": "数据结构", "field": ["计算机"]}],
        "relations/video_id-ccid.txt": "V_0\tAB\nV_1\tAB\nV_2\tAB\n",
        "relations/concept-problem.txt": "K_二叉树_计算机\tPm_5\n",
        "relations/user-video.json": [{"user_id": "U_1", "seq": [{"video_id": "V_0", "segment": [segment]}]}],
        "prerequisites/cs.json": [
            {"c1": "树", "c2": "二叉树", "ground_truth": 1},
            {"c1": "a", "c2": "b", "ground_truth": 0},
        ],
    }
    waypost("import", write(tmp_path / "in", files))
    videos = {(row["video_id"], row["title"], row["access"]) for row in waypost.rows("catalog", "list")}
    assert videos == {("V_0", "二叉树", "closed"), ("V_1", "二叉树", "open")}
    (question,) = waypost.rows("catalog", "list", "questions")
    assert (question["question_id"], question["course_id"], question["concepts"]) == ("Pm_5", "C_9", "二叉树")
    assert waypost.rows("catalog", "list", "prerequisites") == [{"concept": "二叉树", "requires": "树"}]
    assert waypost.rows("catalog", "list", "courses")[0]["discipline"] == "计算机"
    assert [row["text"] for row in waypost.rows("watched", "U_1")] == ["树"]

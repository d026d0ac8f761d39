import json
import subprocess
import sys

import polars as pl
import pytest

from waypost_cli.services import BUILDERS
from waypost_runtime.node import Node
from waypost_runtime.server import running
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.processes import python_environment

VIEWS = "learner_id,video_id,time\n007,a,2026-01-01T10:00:00Z\n007,b,2026-01-02T10:00:00Z\n7,stray,2026-01-03\n"


@pytest.fixture
def folder(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "1-views.csv").write_text(VIEWS)
    (data / "2-videos.csv").write_text("video_id,course_id,position,title\na,c,1,A\nb,c,2,B\nd,c,3,D\n")
    return data


def test_help_loads_no_heavy_library():
    script = "import sys, waypost_cli.main; print(*{'grpc', 'numpy', 'polars', 'pydantic', 'rich'} & set(sys.modules))"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True, env=python_environment()
    )
    assert loaded.stdout.strip() == ""


def test_a_folder_is_imported_content_first_and_again_changes_nothing(waypost, folder):
    (folder / "README.md").write_text("notes")
    for _ in range(2):
        report = waypost("import", folder).err
    assert "1 video ids not in the catalogue" in report
    assert "README.md: skipped" in report
    assert [(row["learner_id"], row["video_id"]) for row in waypost.rows("export", "behaviours")] == [
        ("007", "a"),
        ("007", "b"),
        ("7", "stray"),
    ]
    assert waypost.rows("unmatched") == [{"video_id": "stray", "learners": "1"}]


def test_resume_skips_only_unchanged_files(waypost, folder):
    waypost("import", folder)
    (folder / "1-views.csv").write_text(VIEWS + "8,a,2026-01-04\n")
    report = waypost("import", folder, "--resume").err
    assert "2-videos.csv: imported before" in report
    assert "1-views.csv: 4 events stored" in report


def test_a_bad_row_or_file_is_named_and_the_rest_is_kept(waypost, folder):
    (folder / "0-unknown.csv").write_text("colour,size\nred,1\n")
    (folder / "1-views.csv").write_text(VIEWS + "9,a,yesterday\n")
    report = waypost("import", folder, status=1).err
    assert "0-unknown.csv" in report
    assert "1-views.csv, line 5: time" in report
    assert len(waypost.rows("export", "behaviours")) == 3
    assert [letter["line"] for letter in waypost.rows("dead-letters", "list")] == ["5"]
    assert waypost("dead-letters", "replay", status=1).out == "0 accepted, 1 still rejected\n"
    (letter,) = json.loads(waypost("dead-letters", "list", "--output", "json").out)
    waypost("dead-letters", "replay", letter["id"], "--payload", letter["payload"].replace("yesterday", "2026-01-04"))
    assert (len(waypost.rows("export", "behaviours")), waypost.rows("dead-letters", "list")) == (4, [])


def test_files_that_replace_together_do_not_replace_each_other(waypost, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text(f"learner_id,video_id\n7,{name}\n")
    waypost("import", tmp_path / "a.csv")
    for _ in range(2):
        waypost("import", tmp_path / "b.csv", tmp_path / "c.csv", "--replace")
        assert [row["video_id"] for row in waypost.rows("export", "behaviours")] == ["b", "c"]


def test_export_by_date_as_parquet(waypost, folder):
    waypost("import", folder)
    day = ("--since", "2026-01-02", "--until", "2026-01-02")
    waypost("export", "behaviours", *day, "--file", folder / "out.parquet")
    assert pl.read_parquet(folder / "out.parquet")["video_id"].to_list() == ["b"]


def test_a_learner_is_exported_and_erased(waypost, folder):
    waypost("import", folder)
    assert [viewing["video_id"] for viewing in json.loads(waypost("learner", "007").out)["viewings"]] == ["a", "b"]
    assert "2 from events" in waypost("erase", "007").out
    assert "2 of erased learners dropped" in waypost("import", folder).err
    waypost("erase", "007", "--lift")
    assert "3 events stored" in waypost("import", folder).err


def test_a_deleted_video_is_not_recommended(waypost, folder):
    waypost("import", folder)
    assert waypost.rows("recommend", "007")[0]["video_id"] == "d"
    waypost("catalog", "delete", "--video", "d")
    assert [row["video_id"] for row in waypost.rows("catalog", "list")] == ["a", "b"]
    assert "d" not in [row["video_id"] for row in waypost.rows("recommend", "007")]


def test_a_learner_whose_rows_span_messages_is_answered_once(waypost, folder, monkeypatch):
    waypost("import", folder)
    whole = waypost.rows("recommend", "--all")
    monkeypatch.setattr("waypost_log_ingest.service._RESPONSE_BYTES", 1)
    assert waypost.rows("recommend", "--all") == whole


def test_the_same_commands_call_a_server(waypost, folder, tmp_path):
    settings = RuntimeSettings(home=tmp_path / "remote")
    with Node(settings, BUILDERS, ["catalog", "log_ingest"]) as node, running(node) as server:
        waypost("import", folder, "--server", server.address)
        assert len(waypost.rows("--server", server.address, "export", "behaviours")) == 3
    assert waypost.rows("export", "behaviours") == []
    assert len(waypost.rows("export", "behaviours", "--home", tmp_path / "remote")) == 3


def test_a_bad_setting_gets_a_message(waypost, monkeypatch):
    monkeypatch.setenv("WAYPOST_LOG_INGEST_RETENTION_DAYS", "soon")
    assert "retention_days" in waypost("export", "answers", status=1).err


def test_the_demo_keeps_away_from_real_data(waypost, folder):
    waypost("import", folder)
    assert "holds other data" in waypost("demo", status=1).err

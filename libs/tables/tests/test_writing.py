import csv
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_tables.options import Output, TableError
from waypost_tables.writing import write_rows

VIDEOS = pl.DataFrame(
    {
        "video_id": ["007", "-Xab3", "=1+1"],
        "title": ['a, "b"\nc', "-Xab3", None],
        "position": [-5, 2, None],
        "concepts": [["a", "b"], ["a;b"], ["NULL"]],
        "release_time": [datetime(2026, 3, 4, 5, 6, 7, 8000, tzinfo=UTC), None, None],
    }
)


@pytest.mark.parametrize("output", [Output.csv, Output.json, Output.parquet])
def test_what_is_written_reads_back(read, tmp_path, output):
    write_rows([VIDEOS.clear(), VIDEOS[:1], VIDEOS[1:]], output, tmp_path / "out")
    assert read(tmp_path / "out").rows == VIDEOS.rows()


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text("'=+-@\",;[a1 \\", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=6))
def test_any_text_survives_csv(read, tmp_path_factory, texts):
    lists = [[text] for text in texts]
    frame = pl.DataFrame({"question_id": "q", "text": texts, "concepts": lists, "options": lists})
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_rows([frame], Output.csv, path)
    assert read(path).rows == frame.rows()


def test_csv_holds_no_formula_but_numbers_and_plain_ids_stay(capsys):
    cells = ["=A1", "@x", " +cmd|x", "-2+3", "-5", "-Xab3"]
    write_rows([pl.DataFrame({"video_id": cells, "=title": pl.Series(cells, dtype=pl.Categorical)})], Output.csv)
    ids, titles = zip(*csv.reader(capsys.readouterr().out.splitlines()), strict=True)
    assert ids == ("video_id", "'=A1", "'@x", "' +cmd|x", "'-2+3", "-5", "-Xab3")
    assert titles == ("'=title", *ids[1:-1], "'-Xab3")


def test_the_table_is_aligned_and_harmless(capsys):
    frame = pl.DataFrame({"title": ["操作系统", "[b]\x1b[2J\nx"], "score": [0.123456, 12.0], "note": [None, "ok"]})
    write_rows([frame[:1], frame[1:]], Output.table)
    assert capsys.readouterr().out.splitlines() == [
        "title       score  note",
        "---------  ------  ----",
        "操作系统   0.1235",
        "[b]\ufffd[2J x    12.0  ok",
    ]


def test_an_empty_result_has_its_header(tmp_path):
    for output in Output:
        write_rows([VIDEOS.clear()], output, tmp_path / output)
    assert (tmp_path / "table").read_text().split()[:5] == VIDEOS.columns
    assert (tmp_path / "csv").read_text() == ",".join(VIDEOS.columns) + "\n"
    assert json.loads((tmp_path / "json").read_text()) == []
    assert pl.read_parquet(tmp_path / "parquet").schema == VIDEOS.schema


def test_a_failure_leaves_the_old_file_whole(tmp_path):
    def frames():
        yield VIDEOS
        raise RuntimeError("the source failed")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_rows(frames(), Output.csv, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_file_that_cannot_be_written(tmp_path):
    with pytest.raises(TableError, match=r"out\.csv: cannot be written"):
        write_rows([VIDEOS], Output.csv, tmp_path / "absent" / "out.csv")


def test_a_closed_pipe_ends_quietly():
    script = (
        "import itertools, polars; from waypost_tables.writing import Output, write_rows;"
        "write_rows(itertools.repeat(polars.DataFrame({'n': range(1000)})), Output.csv)"
    )
    reading, writing = os.pipe()
    os.close(reading)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], stdout=writing, stderr=subprocess.PIPE, env=environment, check=False
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")

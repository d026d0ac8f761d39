import csv
import io
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_tables import limits
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.reading import open_text_table

CLEAN = "learner_id,question_id,correct,time\n007,q1,0.5,2026-03-25T10:15:00Z\nZoë,q2,1,2026-03-26T00:00:00Z\n"
ROWS = [
    ("007", "q1", 0.5, datetime(2026, 3, 25, 10, 15, tzinfo=UTC)),
    ("Zoë", "q2", 1.0, datetime(2026, 3, 26, tzinfo=UTC)),
]
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header in words": " Learner ID,Question-Id,CORRECT,Time \n" + BODY,
    "title": "Quiz results, spring\nCourse ID,c1\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",q1", ', "q1"'),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "closing separator": CLEAN.replace("\n", ",\n"),
    "closing separator on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "closing separator on header": HEADER + ",\n" + BODY,
    "joined files": CLEAN.replace("Zoë", f"\ufeff{HEADER}\nZoë"),
    "words": CLEAN.replace(",1,", ",Correct,").replace("0.5", "50%"),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    result = read(SAVED[name])
    assert (result.kind, result.rows, result.rejects) == ("answers", ROWS, [])


def test_another_encoding_is_named_not_guessed(read):
    with pytest.raises(TableError, match=r"table\.csv, line 3: .*--encoding"):
        read(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").rows == ROWS


def test_bad_rows_are_reported_by_line_and_good_rows_kept(read):
    result = read(
        'Videos\n\nvideo_id,title,duration,owner\nv1,"two\nlines",5,ann\n\nv2,short\nv3,a,b,c,d\n'
        ",no id,5,ann\nv4,t,-1,ann\nv5,t,,ann\n"
    )
    assert result.rows == [("v1", "two\nlines", 5.0), ("v5", "t", None)]
    assert result.lines == [4, 11]
    assert result.rejects == [
        (7, "the header has 4 cells and this row has 2", {}),
        (8, "the header has 4 cells and this row has 5", {}),
        (9, "video_id is missing", {"title": "no id", "duration": "5"}),
        (
            10,
            "duration '-1' is not a number of seconds, zero or more",
            {"video_id": "v4", "title": "t", "duration": "-1"},
        ),
    ]


@pytest.mark.parametrize("last", ["v4,plain", 'v4,"quoted"', 'v4,"quoted" and not'])
def test_an_unclosed_quote_costs_only_its_own_row(read, last):
    result = read(f'video_id,title\nv1,5" disks\nv2,"open\nv3,fine\n{last}\n')
    assert result.frame["video_id"].to_list() == ["v1", "v3", "v4"]
    assert [reject[:2] for reject in result.rejects] == [(3, "a quote is opened and never closed")]


def test_a_row_of_totals_is_no_video(read):
    result = read("video_id,title,duration\nsum,Sums,5\nTotal,,5\n")
    assert result.rows == [("sum", "Sums", 5.0)]
    assert result.rejects[0].cause == "a row of totals"


def test_a_header_alone_gives_a_typed_empty_batch(read):
    assert read(HEADER).frame.schema == read(CLEAN).frame.schema


def test_other_systems_exports_come_as_text(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text('Logs,spring,2021\nTime,line,Event name\n"17/10/21, 14:07",007,\n')
    (rows,) = open_text_table(path, ReadOptions(), ["time", "event name"]).batches()
    assert rows.frame.rows() == [("17/10/21, 14:07", "007", None, 3)]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    titles=st.lists(st.none() | st.text('a,;"\n é', max_size=8), max_size=12),
    block=st.integers(1, 60),
    separator=st.sampled_from(",;\t"),
)
def test_values_and_lines_do_not_depend_on_where_blocks_end(read, titles, block, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["video_id", "title"])
    expected = []
    for number, title in enumerate(titles):
        if title is not None:
            expected.append((f"v{number}", title.strip() or None, text.getvalue().count("\n") + 1))
        writer.writerow([] if title is None else [f"v{number}", title])
    with patch.object(limits, "BLOCK_BYTES", block):
        result = read(text.getvalue())
    assert (result.frame.rows(), result.rejects) == (expected, [])


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from([b'"', b",", b"\n", b"\r", b" ", b"1", b"a", b"\0", b"-", b"\xc3\xa9", b"1,2,3,4\n"])))
def test_any_text_gives_rows_or_rejects_on_its_own_lines(read, pieces):
    content = f"{HEADER}\n".encode() + b"".join(pieces)
    result = read(content)
    lines = result.lines + [reject.line for reject in result.rejects]
    assert len(set(lines)) == len(lines)
    assert all(2 <= line <= len(content.splitlines()) for line in lines)


def test_a_lone_column_of_text_needs_no_quotes(read):
    table = read('Text \nList, then sort\n"Add, then; halve"\n\nName a; b\n')
    assert (table.rows, table.rejects) == ([("List, then sort",), ("Add, then; halve",), ("Name a; b",)], [])

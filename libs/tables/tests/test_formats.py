import bz2
import gzip
import io
import lzma
import uuid
from datetime import UTC, date, datetime, time

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from waypost_tables import limits
from waypost_tables.options import TableError
from waypost_tables.reading import type_frame, type_records

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
BEATS = pl.DataFrame({"learner_id": ["007", "8"], "video_id": ["v", "w"], "time": NOON, "position": [0.0, 1.234]})
PACKERS = {
    "plain": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def xlsx(formats=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, shown_as in formats:
            sheet[cell].number_format = shown_as
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


FILES = {
    "csv": BEATS.write_csv().encode(),
    "jsonl": BEATS.write_ndjson().encode(),
    "json": BEATS.write_json().encode(),
    "parquet": parquet(BEATS),
    "xlsx": xlsx(beats=[BEATS.columns, *BEATS.with_columns(pl.col("time").dt.replace_time_zone(None)).rows()]),
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("form", FILES)
def test_every_format_and_compression_gives_the_same_rows(read, form, packer):
    result = read(PACKERS[packer](FILES[form]), "download")
    assert result.rows == BEATS.rows()
    assert result.frame.dtypes == [pl.String, pl.String, pl.Datetime("ms", "UTC"), pl.Float64, pl.Int64]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "xlsx"])
def test_real_numbers_ignore_the_decimal_comma_option(read, form):
    assert read(FILES[form], decimal_comma=True).rows == BEATS.rows()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_rows_come_in_bounded_batches(read, monkeypatch, form):
    monkeypatch.setattr(limits, "BATCH_ROWS", 10)
    frame = pl.concat([BEATS] * 25)
    result = read(frame.write_csv() if form == "csv" else parquet(frame))
    assert result.batches >= 5
    assert result.lines == [row + (form == "csv") for row in range(1, 51)]


def test_parquet_columns_of_other_types(read):
    frame = pl.DataFrame(
        {
            "learner_id": [12.0, float("nan")],
            "course_id": pl.Series(["c", "c"], dtype=pl.Categorical),
            "role": ["Student", "x"],
            "start": [NOON.replace(tzinfo=None)] * 2,
            "end": [date(2026, 3, 4)] * 2,
            "passed": [True, False],
        }
    )
    result = read(parquet(frame), time_zone="Asia/Tokyo")
    end = datetime(2026, 3, 4, 14, 59, 59, 999000, tzinfo=UTC)
    assert result.rows == [("12", "c", "student", NOON.replace(hour=3), end, True)]
    assert result.rejects[0][:2] == (2, "learner_id is missing")


def test_parquet_as_databases_write_it(read, tmp_path):
    key = uuid.UUID(int=7)
    ends = pa.array([int(NOON.timestamp()) * 10**6, 2**63 - 1], pa.timestamp("us", "+05:30"))
    write_table(pa.table({"course_id": pa.array([key.bytes] * 2, pa.uuid()), "end": ends}), tmp_path / "db.parquet")
    result = read(tmp_path / "db.parquet")
    assert (result.rows, [reject.line for reject in result.rejects]) == ([(str(key), NOON)], [2])


def test_json_lines_with_mixed_types_late_keys_and_bad_lines(read):
    result = read(
        '{"video_id": 12345678901234567890123}\n\n{"video_id": "v", oops\n[1]\n'
        '{"video_id": {"id": 1}}\n' + "[" * 5000 + '\n{"video_id": 7.0, "concepts": ["a;b", 2], "duration": NaN}\n'
    )
    assert result.frame.rows() == [("12345678901234567890123", None, None, 1), ("7", ["a;b", "2"], None, 7)]
    assert [reject.line for reject in result.rejects] == [3, 4, 5, 6]


def test_json_nested_near_the_parsers_limit_is_a_reject(read):
    result = read("".join(f'{{"video_id": "v", "duration": {"[" * n}{"]" * n}}}\n' for n in range(800, 1100)))
    assert (len(result.rows), len(result.rejects)) == (0, 300)


def test_a_json_array_has_real_lines(read):
    assert read('[\n {\n "video_id": "a"\n },\n {"video_id": "b"}\n]').lines == [2, 5]


def test_xlsx_cells_mean_what_they_show(read):
    rows = [["Report"], [], ["learner_id", "video_id", "seconds", "watch_percentage"], [7, 12, time(12, 30), 0.45]]
    result = read(xlsx([("A4", "000"), ("C4", "h:mm"), ("D4", "0%")], views=rows))
    assert result.frame.rows() == [("007", "12", 750.0, 45.0, 4)]


def test_xlsx_dates_end_with_their_day(read):
    result = read(xlsx(notes=[["Read me"]], courses=[["course_id", "end"], ["c", date(2026, 3, 4)]]))
    assert result.rows == [("c", datetime(2026, 3, 4, 23, 59, 59, 999000, tzinfo=UTC))]


def test_no_sheet_is_passed_over_in_silence(read):
    book = xlsx(one=[["video_id"], ["v"]], two=[["question_id"], ["q"]])
    with pytest.raises(TableError, match=r"'one' \(videos\), 'two' \(questions\)"):
        read(book)
    assert read(book, kind="questions").rows == [("q",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (gzip.compress(FILES["csv"])[:-12], "cut short"),
        (lzma.compress(FILES["csv"])[:-12], "cut short"),
        (FILES["parquet"][:-12], "cut short"),
        (FILES["xlsx"][:-40], "damaged"),
        (FILES["json"][:-1], "not valid JSON"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected"),
        (b"\x7fELF\x02\x01\x00\x00", "not a table"),
    ],
    ids=range(9),
)
def test_broken_files(read, content, message):
    with pytest.raises(TableError, match=rf"table\.csv.*{message}"):
        read(content)


def test_a_missing_file(read, tmp_path):
    with pytest.raises(TableError, match=r"absent\.csv: No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("LINE_BYTES", "video_id\nv\n" + "x" * 200, "line 3: longer than"),
        ("COLUMNS", "video_id" + ",x" * 200, "more than 100 columns"),
        ("XLSX_BYTES", FILES["xlsx"], "save it as CSV"),
        ("UNPACK_FREE_BYTES", bz2.compress(b"video_id\n" + b"v\n" * 100_000), "500 times its size"),
        ("JSON_ARRAY_BYTES", FILES["json"], "use JSON Lines"),
    ],
    ids=range(5),
)
def test_limits(read, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(TableError, match=message):
        read(content)


def test_values_in_memory_follow_the_same_rules_but_never_stop_the_batch():
    records = [
        {"learner_id": 7, "question_id": "q", "correct": True, "time": NOON.timestamp(), "email": "a@example.org"},
        {"learner_id": "8", "question_id": "q", "correct": 0.5, "time": "03/04/2026"},
        "text",
    ]
    rows = type_records(records, "answers")
    assert rows.frame.rows() == [("7", "q", 1.0, NOON, 1)]
    assert [reject.line for reject in rows.rejects] == [2, 3]
    assert "--day-first" in rows.rejects[0].cause


def test_a_frame_in_memory_keeps_its_lines():
    frame = pl.DataFrame({"learner_id": ["a"], "video_id": [3], "line": [40]})
    assert type_frame(frame, "views").frame.rows() == [("a", "3", 40)]
    assert type_frame(frame.drop("video_id"), "views").rejects == [(40, "video_id is missing", {"learner_id": "a"})]

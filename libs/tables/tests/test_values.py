from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_tables.options import TableError
from waypost_tables.reading import parse_time, type_records

MOMENT = datetime(2026, 3, 25, 14, 7, tzinfo=UTC)


def column(name, *cells, separator=","):
    """A table whose last column holds these cells."""
    needs = {"time": ["learner_id", "video_id"], "passed": ["learner_id", "course_id", "role"]}.get(name, ["video_id"])
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    return "\n".join(separator.join(row) for row in [[*needs, name], *(["x"] * len(needs) + [cell] for cell in quoted)])


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-25T14:07:00Z",
        "2026-03-25 14:07",
        "2026-03-25T19:37:00+05:30",
        "2026-03-25 09:07:00 -0500",
        "2026-03-25 14:07:00.000000000 UTC",
        "2026/3/25 14:07",
        "20260325T140700Z",
        "20260325140700",
        "202603251407",
        "25/03/26, 14:07",
        "3/25/2026 2:07 PM",
        "25.03.2026 14:07:00",
        "25-Mar-26 14:07",
        "March 25th, 2026 at 2:07pm",
        "Wed, 25 Mar 2026 14:07:00 GMT",
        "2026年3月25日 14:07",
        "1774447620",
        "1774447620.0",
        "1774447620000",
        "1774447620000000",
        "1774447620000000000",
    ],
)
def test_spellings_of_a_time(read, text):
    assert parse_time(text, end_of_day=True) == MOMENT
    assert read(column("time", text)).frame["time"].to_list() == [MOMENT]
    assert read(column("time", text, "2026-03-25T14:07Z", "never")).frame["time"].to_list() == [MOMENT] * 2


@pytest.mark.parametrize(
    "text",
    ["", "2026-02-30", "2026-03-25 25:00", "14:07", "1.77445E+12", "2026-03-25 14:07 EST", "03/04/2026", "46106"],
)
def test_what_is_no_clear_time(text):
    with pytest.raises(TableError, match="not a clear time"):
        parse_time(text, end_of_day=False)


@pytest.mark.parametrize(
    ("text", "zone", "start", "hours"),
    [
        ("2026-03-25", None, "2026-03-25T00:00Z", 24),
        ("20260325", None, "2026-03-25T00:00Z", 24),
        ("29 March 2026", "Europe/Berlin", "2026-03-28T23:00Z", 23),
        ("2018-11-04", "America/Sao_Paulo", "2018-11-04T03:00Z", 23),
    ],
)
def test_a_date_is_its_whole_day(text, zone, start, hours):
    first, last = (parse_time(text, end_of_day=end, time_zone=zone) for end in (False, True))
    assert first == datetime.fromisoformat(start)
    assert last - first == timedelta(hours=hours, milliseconds=-1)


def test_the_time_zone_applies_only_where_none_is_written(read):
    cells = "2026-03-25 15:07", "2026-03-25T14:07Z", "1774447620", "2026-10-25 02:30", "2026-03-29 02:30"
    result = read(column("time", *cells), time_zone="Europe/Berlin")
    assert result.frame["time"].to_list() == [MOMENT] * 3
    assert ["skipped or repeated" in reject.cause for reject in result.rejects] == [True, True]


def test_times_stay_within_the_calendar(read):
    result = read("course_id,end\nnever,9999-12-31\nzero,0000-01-01 00:00:00\n", time_zone="America/Chicago")
    assert ([end.year for end in result.frame["end"]], len(result.rejects)) == ([9999], 1)


def test_day_and_month_are_settled_by_the_file_or_an_option(read):
    def month(*cells, **options):
        return read(column("time", *cells), **options).frame["time"][0].month

    assert month("03/04/2026", "25/04/2026") == month("03/04/2026", day_first=True) == month("03.04.2026") == 4
    assert month("03/04/2026", "04/25/2026") == month("03/04/2026", day_first=False) == 3
    for others in ([], ["25/04/2026", "04/25/2026"]):
        with pytest.raises(TableError, match=r"line 2: time '03/04/2026' .* --day-first or --month-first"):
            month("03/04/2026", *others)


def test_spreadsheet_day_numbers_are_not_taken_for_1970(read):
    with pytest.raises(TableError, match="day number"):
        read(column("time", "46106.5"))
    offsets = [5, 46106, 20260325]
    assert read(column("time", *map(str, offsets))).frame["time"].dt.epoch("s").to_list() == offsets


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2100, 1, 1)), min_size=1))  # noqa: DTZ001
def test_the_fast_and_the_careful_path_agree(times):
    records = [{"learner_id": "a", "video_id": "v", "time": time.isoformat()} for time in times]
    expected = [time.replace(microsecond=time.microsecond // 1000 * 1000, tzinfo=UTC) for time in times]
    for odd in ([], [records[0] | {"time": "never"}]):
        assert type_records(records + odd, "views").frame["time"].to_list() == expected


@pytest.mark.parametrize(
    ("cells", "separator", "options", "expected"),
    [
        (["1.300", "1e2", "n/a"], ",", {}, [1.3, 100, None]),
        (["1,300", "1,234.5"], ",", {}, [1300, 1234.5]),
        (["1,300", "12,5"], "\t", {}, [1.3, 12.5]),
        (["1.300", "12,5", "1 234,5"], ";", {}, [1300, 12.5, 1234.5]),
        (["1.300", "12.5"], ";", {}, [1.3, 12.5]),
        (["1.300", "1,300"], ",", {"decimal_comma": True}, [1300, 1.3]),
        (["1.300", "1,300"], ";", {"decimal_comma": False}, [1.3, 1300]),
        (["12:30", "1:02:03.5", "90 s", "\uff19"], ",", {}, [750, 3723.5, 90, 9]),
    ],
)
def test_spellings_of_numbers(read, cells, separator, options, expected):
    assert read(column("duration", *cells, separator=separator), **options).frame["duration"].to_list() == expected


@pytest.mark.parametrize(("cells", "separator"), [(["1,300"], ","), (["1.300"], ";"), (["1.300", "12,5"], ",")])
def test_a_number_with_two_readings_stops_the_file(read, cells, separator):
    with pytest.raises(TableError, match=r"line 2: .* --decimal-comma or --decimal-point"):
        read(column("duration", *cells, separator=separator))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("duration", "inf"),
        ("duration", "5 min"),
        ("position", "1.5"),
        ("position", "1e+30"),
        ("passed", "2"),
        ("title", "a\0"),
        ("course_id", "#REF!"),
        ("course_id", "1.23457E+15"),
        ("concepts", "['a', 'b']"),
    ],
)
def test_an_unreadable_value_is_a_reject_even_in_an_optional_column(read, name, cell):
    result = read(column(name, cell))
    assert result.rows == []
    assert result.rejects[0].cause.startswith(f"{name} {cell!r} is not")


def test_flags(read):
    assert read(column("passed", "TRUE", "no", "1.0", "")).frame["passed"].to_list() == [True, False, True, None]


def test_lists(read):
    lists = read(column("concepts", " a; b, c;", '["x;y"]', "None", "NA", "cafe\u0301")).frame["concepts"].to_list()
    assert lists == [["a", "b, c"], ["x;y"], ["None"], None, ["café"]]


def test_ids_are_opaque_but_a_null_event_id_is_none(read):
    assert read("learner_id,video_id,course_id,event_id\nNA,1e3,NA,NULL\n").rows == [("NA", "1e3", "NA", None)]

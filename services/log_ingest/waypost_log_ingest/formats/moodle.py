"""Moodle's log export. Its descriptions are in English on every site, and they alone hold the ids."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from waypost_log_ingest.events import KIND, TIME, Decoded, Reject
from waypost_tables.batch import Rows
from waypost_tables.cells import TextTable
from waypost_tables.kinds import bare
from waypost_tables.notation import Notation
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.times import parse_times

HEADER = ("Time", "User full name", "Affected user", "Event context", "Component", "Event name", "Description")

_ID = r"with (?:the )?id '(\d+)'"
_ACTOR = rf"(?i)^The user {_ID}"
_AFFECTED = rf"(?:enrolled|to) the user {_ID}"
_COURSE = rf"course {_ID}"
_MODULE = r"course module id '(\d+)'"
_ROLE = rf" assigned the role {_ID}"
_CONTENT = r" viewed the '(?:page|resource|url|book|lesson|scorm|h5pactivity|hvp|\w*video\w*)' activity"
_ACTIVITIES = {
    " created the discussion ": "comment",
    " created the post ": "reply",
    " viewed the (?:discussion|'forum' activity) ": "forum",
    " submitted the (?:attempt|submission) ": "submission",
    " viewed ": "page",
}
# The roles that Moodle installs. A site's own have higher numbers and say nothing here.
_ROLES = {"1": "staff", "2": "staff", "3": "teacher", "4": "teacher", "5": "student"}
# An export may begin after the teachers were assigned, but only they can do these.
_TEACHING = r" (?:created|updated|deleted) the '\w+' activity | viewed the log report | graded the submission "
_NOBODY = ["0", "1"]  # The system and the guest.
_FRONT_PAGE = "1"
_MOST_TYPES = 200


@dataclass(frozen=True)
class LogColumns:
    """The file's names for the columns that are read."""

    time: str
    description: str
    context: str | None


def log_columns(table: TextTable) -> LogColumns | None:
    names = {bare(name): name for name in table.columns}
    if {"time", "eventname", "description"} <= names.keys():
        return LogColumns(names["time"], names["description"], names.get("eventcontext"))
    if len(table.columns) != len(HEADER) + 2:  # In another language, the columns are known by their places.
        return None
    time, _, _, context, _, _, description, _, _ = table.columns
    rows = next(table.batches(), None)
    return (
        LogColumns(time, description, context) if rows and rows.frame[description].str.contains(_ACTOR).any() else None
    )


def read_log(table: TextTable, columns: LogColumns, options: ReadOptions) -> Iterator[Decoded]:
    zone = needed_zone(table, options)
    courses, day_first = _survey(table, columns)
    notation = Notation(zone, day_first if options.day_first is None else options.day_first)
    for rows in table.batches():
        log = _log(rows, columns)
        log = log.with_columns(time=local_times(table, log["time"], log["line"], notation), course_id=_course(courses))
        log = log.remove(pl.col("description").str.to_lowercase() == "description")  # Exports joined end to end.
        events = _events(log)
        unused = log.filter(~pl.col("line").is_in(events["line"].implode()))
        untimed = events.filter(pl.col("time").is_null()).unique("line", keep="first", maintain_order=True)
        rejects = [Reject(row.line, "the row's cells do not match the header") for row in rows.rejects]
        for line, learner_id in untimed.select("line", "learner_id").iter_rows():
            rejects.append(Reject(line, f"the time is missing, or is no time in {zone}", learner_id=learner_id))
        yield Decoded(events.drop_nulls("time"), sorted(rejects), _types(unused))


def needed_zone(table: TextTable, options: ReadOptions) -> str:
    if options.time_zone is None:
        raise TableError(
            f"{table.path}: Moodle writes times in the zone of whoever exported them, without naming it. "
            "Pass it, as in --time-zone Europe/Berlin"
        )
    return options.time_zone


def local_times(table: TextTable, cells: pl.Series, lines: pl.Series, notation: Notation) -> pl.Series:
    """Moodle cannot write an offset, so a time in the hour that the clocks repeat is taken as the earlier one."""
    distinct = cells.unique(maintain_order=True)
    text = distinct.str.replace_all(r"\s+", " ")
    times, doubt = parse_times(text, notation, end_of_day=False)
    if doubt and doubt.cells.any():
        cell = distinct.filter(doubt.cells)[0]
        raise TableError(f"{table.path}, line {lines.filter(cells == cell)[0]}: the time {cell!r} {doubt.cause}")
    if times.has_nulls():
        clock = parse_times(text, Notation(day_first=notation.day_first), end_of_day=False).values
        earlier = clock.dt.replace_time_zone(notation.time_zone, ambiguous="earliest", non_existent="null")
        times = times.fill_null(earlier.cast(TIME))
    return cells.replace_strict(distinct, times, return_dtype=TIME)


def _log(rows: Rows, columns: LogColumns) -> pl.DataFrame:
    context = rows.frame[columns.context] if columns.context else pl.lit(None, pl.String)
    description = rows.frame[columns.description].str.replace_all("[\u2018\u2019]", "'").str.replace_all(r"\s+", " ")
    return rows.frame.select("line", time=rows.frame[columns.time], description=description, context=context)


def _survey(table: TextTable, columns: LogColumns) -> tuple[pl.DataFrame, bool | None]:
    """A first pass, for what single rows leave open: their course, and the order of day and month."""
    pairs, dates = [pl.DataFrame(schema={"context": pl.String, "course": pl.String})], [pl.Series(dtype=pl.String)]
    for rows in table.batches():
        log = _log(rows, columns)
        pairs.append(log.select("context", course=pl.col("description").str.extract(_COURSE)).unique())
        dates.append(log["time"].str.extract(r"^(\d\d?[/-]\d\d?[/-]\d+,?)").unique())
    courses = pl.concat(pairs).filter(pl.col("course") != _FRONT_PAGE).unique()
    return courses, _day_first(pl.concat(dates).drop_nulls())


def _day_first(dates: pl.Series) -> bool | None:
    if dates.str.contains(r"^(?:1[3-9]|[23]\d)").any():
        return True
    # Moodle pads the month and not the day. Its US English puts the month first; a spreadsheet may do anything.
    if dates.str.contains(r"^\d+[/-](?:1[3-9]|[23]\d)|^\d\d/\d/\d\d,$").any():
        return False
    return True if dates.str.contains(r"^\d\d?/\d\d/\d\d,$").all() else None


def _course(courses: pl.DataFrame) -> pl.Expr:
    """Most rows name a module and no course. In one course's log that is clear all the same."""
    named = pl.col("description").str.extract(_COURSE)
    if courses["course"].n_unique() == 1:
        return named.fill_null(courses["course"][0])
    clear = courses.drop_nulls().unique("context", keep="none")
    return named.fill_null(pl.col("context").replace_strict(clear["context"], clear["course"], default=None))


def _events(log: pl.DataFrame) -> pl.DataFrame:
    text, time = pl.col("description"), pl.col("time")
    actor, affected = text.str.extract(_ACTOR), text.str.extract(_AFFECTED)
    module = pl.when(text.str.contains(_CONTENT)).then(text.str.extract(_MODULE))
    activity = pl.coalesce(pl.when(text.str.contains(words)).then(pl.lit(name)) for words, name in _ACTIVITIES.items())
    role = text.str.extract(_ROLE).replace_strict(_ROLES, default=None)

    def rows(kind: str, where: pl.Expr, learner: pl.Expr, **fields: pl.Expr) -> pl.LazyFrame:
        chosen = log.lazy().filter(where & ~learner.is_in(_NOBODY))
        if kind == "enrolment":
            chosen = chosen.drop_nulls("course_id")
        return chosen.select("line", "course_id", "time", kind=pl.lit(kind, KIND), learner_id=learner, **fields)

    parts = [
        rows("activity", activity.is_not_null(), actor, activity=activity, video_id=module),
        rows("view", module.is_not_null(), actor, video_id=module),
        rows("enrolment", text.str.contains(" enrolled the user "), affected, start=time),
        rows("enrolment", text.str.contains(" unenrolled the user "), affected, end=time),
        rows("enrolment", text.str.contains(" completed the course "), actor, passed=pl.lit(True)),
        rows("enrolment", role.is_not_null(), affected, role=role),
        rows("enrolment", text.str.contains(_TEACHING), actor, role=pl.lit("teacher"), event_id=pl.lit("role:teacher")),
    ]
    return pl.concat(parts, how="diagonal").sort("line", maintain_order=True).collect()


def _types(unused: pl.DataFrame) -> Counter[str]:
    """Names each row by the verb of its description."""
    verbs = unused["description"].str.extract(rf"^The user {_ID} (?:has )?([a-z]{{1,20}}ed) ", 2).fill_null("other")
    return Counter(dict(("moodle:" + verbs).value_counts(sort=True).head(_MOST_TYPES).iter_rows()))

"""Moodle's quiz reports, and the list of users that joins them to its log."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import polars as pl

from waypost_log_ingest.events import KIND, Decoded, Reject
from waypost_log_ingest.formats import ids
from waypost_log_ingest.formats.moodle import local_times, needed_zone
from waypost_tables.cells import TextTable
from waypost_tables.kinds import bare
from waypost_tables.notation import Notation
from waypost_tables.options import ReadOptions, TableError

HEADER = ("Surname", "Last name", "First name", "Email address", "ID number", "Username", "State", "Completed", "email")

# A report has no user id. Of these, the first that a row has stands for the person.
_IDENTITIES: dict[tuple[str, ...], Callable[[str], str]] = {
    ("emailaddress", "email"): ids.address_id,
    ("username",): lambda name: ids.address_id(name) if "@" in name else ids.name_id(name),
    ("idnumber",): lambda number: f"idnumber:{number}",  # Bare, it could be another person's id in the log.
}
_QUESTION = re.compile(r"q\W*(\d+)[\s_]*/[\s_]*(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_GRADE = re.compile(r"grade[\s_]*/[\s_]*(\d+(?:[.,]\d+)?)", re.IGNORECASE)
# Moodle names the download after the course and the quiz; a browser numbers repeats.
_FILE_ENDING = re.compile(r"(?i)(?:-grades|-responses)?(?: ?\(\d+\))?(?:\.(?:csv|tsv|txt|xlsx|gz|bz2|xz|zst))*$")
_NO_MARK = ["-", "requires grading", "not yet graded", "not graded", "not answered"]


def is_quiz_report(table: TextTable) -> bool:
    return any(_GRADE.fullmatch(name.strip()) or _QUESTION.fullmatch(name.strip()) for name in table.columns)


def is_user_list(table: TextTable) -> bool:
    names = {bare(name) for name in table.columns}
    return "id" in names and not names.isdisjoint(("email", "emailaddress"))


def read_quiz_report(table: TextTable, options: ReadOptions) -> Iterator[Decoded]:
    notation = Notation(needed_zone(table, options), options.day_first)
    completed, marks = _named(table, ("completed",)), _marks(table)
    if completed is None or not any(_named(table, names) for names in _IDENTITIES):
        raise TableError(
            f"{table.path}: a Moodle quiz report needs the column Completed, and Email address, Username or ID number"
        )
    for rows in table.batches():
        # Open attempts and the rows of averages have no time of completion.
        finished = rows.frame.filter(rows.frame[completed] != "-")
        attempts = finished.select(
            "line",
            time=local_times(table, finished[completed], finished["line"], notation),
            learner_id=pl.coalesce(_identities(table, finished)),
        )
        answers = pl.concat(
            attempts.with_columns(question_id=pl.lit(question), mark=finished[column], maximum=pl.lit(maximum))
            for column, (question, maximum) in marks.items()
        )
        decoded = _answers(answers.filter(~pl.col("mark").str.to_lowercase().is_in(_NO_MARK) & (pl.col("maximum") > 0)))
        decoded.rejects += [Reject(row.line, "the row's cells do not match the header") for row in rows.rejects]
        decoded.ignored += Counter({"moodle:not a finished attempt": len(rows.frame) - len(finished)})
        yield decoded


def read_user_list(table: TextTable) -> Iterator[Decoded]:
    """Makes each id that a quiz report may give someone an alias of their id in the log."""
    parts, rejects = [pl.DataFrame(schema={"line": pl.Int64, "learner_id": pl.String, "alias": pl.String})], []
    for rows in table.batches():
        users = rows.frame.select("line", learner_id=rows.frame[_named(table, ("id",)) or ""])
        parts += [users.with_columns(alias=alias).drop_nulls() for alias in _identities(table, rows.frame)]
        rejects += [Reject(row.line, "the row's cells do not match the header") for row in rows.rejects]
    aliases = pl.concat(parts).unique(["learner_id", "alias"], keep="first").sort("line", "alias")
    # Moodle can allow two accounts one address or ID number, and an alias would make them one person.
    shared = aliases["alias"].is_duplicated()
    for line, learner_id, _ in aliases.filter(shared).iter_rows():
        rejects.append(Reject(line, "another user has the same address or ID number", learner_id=learner_id))
    yield Decoded(aliases.filter(~shared).with_columns(kind=pl.lit("alias", KIND)), sorted(set(rejects)))


def _answers(answers: pl.DataFrame) -> Decoded:
    mark = pl.col("mark").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    attempt = pl.int_range(pl.len()).over("learner_id", "question_id", "time")  # A minute may hold two.
    answers = answers.sort("line", maintain_order=True).with_columns(
        kind=pl.lit("answer", KIND),
        correct=(mark / pl.col("maximum")).clip(0, 1),
        event_id=pl.format("{}#{}", pl.col("time").dt.epoch("ms"), attempt),
        cause=pl.coalesce(
            pl.when(pl.col("learner_id").is_null()).then(pl.lit("the row has no address, user name or ID number")),
            pl.when(pl.col("time").is_null()).then(pl.lit("Completed is not a time; export the report in English")),
            pl.when(~mark.is_finite().fill_null(False)).then(pl.lit("a mark is not a number")),
        ),
    )
    bad = answers.drop_nulls("cause").select("line", "cause", "learner_id").unique(maintain_order=True)
    rejects = [Reject(line, cause, learner_id=learner_id or "") for line, cause, learner_id in bad.iter_rows()]
    return Decoded(answers.filter(pl.col("cause").is_null()).drop("mark", "maximum", "cause"), rejects)


def _marks(table: TextTable) -> dict[str, tuple[str, float]]:
    """Each column of marks, with its question's id and maximum. Without any, the whole quiz is the question."""
    quiz = _FILE_ENDING.sub("", table.path.name)
    found = [(name, match) for name in table.columns if (match := _QUESTION.fullmatch(name.strip()))]
    found.sort(key=lambda column: int(column[1][1]))
    marks = {name: (f"{quiz}:Q{match[1]}", float(match[2].replace(",", "."))) for name, match in found}
    grades = [(name, match) for name in table.columns if (match := _GRADE.fullmatch(name.strip()))]
    return marks or {name: (quiz, float(match[1].replace(",", "."))) for name, match in grades[:1]}


def _identities(table: TextTable, rows: pl.DataFrame) -> list[pl.Series]:
    columns = ((_named(table, names), to_id) for names, to_id in _IDENTITIES.items())
    return [
        pl.Series(column, [to_id(cell) if cell and cell != "-" else None for cell in rows[column]], pl.String)
        for column, to_id in columns
        if column
    ]


def _named(table: TextTable, names: tuple[str, ...]) -> str | None:
    return next((column for column in table.columns if bare(column) in names), None)

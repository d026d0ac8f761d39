"""Opens any file of events: an event table, a platform's log, or one of Moodle's exports."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from waypost_log_ingest.events import KIND, Decoded, Reject
from waypost_log_ingest.formats import json_files, mooccubex, moodle, moodle_quiz, native, privacy
from waypost_log_ingest.formats.documents import decode_documents, decode_numbered, is_platform_document
from waypost_tables.batch import BadRow
from waypost_tables.cells import naming, open_text_table
from waypost_tables.kinds import bare
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.reading import open_table

_KINDS_OF_TABLE = {
    "heartbeats": "heartbeat",
    "views": "view",
    "answers": "answer",
    "activity": "activity",
    "enrolments": "enrolment",
    "aliases": "alias",
    "outcomes": "outcome",
}
_OUR_IDS = {bare(name) for name in ("learner_id", "video_id", "question_id", "course_id")}
_SAMPLE = 50


def open_events(path: Path, options: ReadOptions) -> Iterator[Decoded]:
    """The file's events in its order, in bounded memory. Raises TableError if the file as a whole is at fault."""
    return _platform_log(path, options) or _table(path, options)


def is_platform_log(path: Path, options: ReadOptions) -> bool:
    """Whether the file holds events in some other form than a table of one kind. Looks only at its start."""
    return _platform_log(path, options) is not None


def _platform_log(path: Path, options: ReadOptions) -> Iterator[Decoded] | None:
    """The reader for such a file, not yet started."""
    if options.kind or options.renames or not path.is_file():
        return None
    try:
        sample = json_files.first_documents(path, options.encoding)
        if any(map(is_platform_document, sample[:_SAMPLE])) or _are_mixed_rows(sample):
            return _documents(path, options)
        table = open_text_table(path, options, (*moodle.HEADER, *moodle_quiz.HEADER))
        if not _OUR_IDS.isdisjoint(map(bare, table.columns)):
            return None
        if columns := moodle.log_columns(table):
            return moodle.read_log(table, columns, options)
    except TableError:  # Reading it as a table will tell what is wrong.
        return None
    if moodle_quiz.is_quiz_report(table):
        return moodle_quiz.read_quiz_report(table, options)
    return moodle_quiz.read_user_list(table) if moodle_quiz.is_user_list(table) else None


def _are_mixed_rows(documents: list[bytes]) -> bool:
    """Whether these are Waypost's own rows, but no table's: they are of several kinds, or name their kind."""
    events = decode_documents(documents).events
    # A heartbeat that lacks its position looks like a view, and should be rejected as a table's row.
    kinds = set(events["kind"].cast(pl.String).replace("view", "heartbeat"))
    named = any(b'"kind"' in document for document in documents) and "video_id" in events and kinds != {"activity"}
    return len(kinds) > 1 or (named and bool(kinds))


def _documents(path: Path, options: ReadOptions) -> Iterator[Decoded]:
    posts = mooccubex.PostCourses(path)
    with naming(path):
        for block in json_files.documents(path, options.encoding):
            decoded = decode_numbered(block, options.time_zone)
            decoded.events = posts.with_courses(decoded.events)
            yield decoded


def _table(path: Path, options: ReadOptions) -> Iterator[Decoded]:
    table = open_table(path, options)
    if table.kind not in _KINDS_OF_TABLE:
        raise TableError(f"{path}: a table of {table.kind} holds no events")
    kind = _KINDS_OF_TABLE[table.kind]
    for rows in table.batches():
        events = rows.frame.rename({"kind": "activity"}, strict=False).with_columns(kind=pl.lit(kind, KIND))
        yield Decoded(events, [_reject(row, kind) for row in rows.rejects])


def _reject(row: BadRow, kind: str) -> Reject:
    cells = {"activity" if name == "kind" else name: cell for name, cell in row.cells.items()}
    payload = privacy.payload(json.dumps({"kind": kind, **cells}).encode(), native.Record) if cells else ""
    return Reject(
        row.line, privacy.hide_addresses(row.cause), payload, cells.get("learner_id", ""), cells.get("alias", "")
    )

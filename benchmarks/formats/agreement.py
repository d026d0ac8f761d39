"""Checks that an event decodes to the same thing from an Open edX log, from xAPI and from Caliper.

Usage: python benchmarks/formats/agreement.py FOLDER

FOLDER holds the test fixtures of Open edX's event-routing-backends, in the three folders named below. Files of one
name are one event. Every other JSON or log file in it is decoded too, and its rejects are listed.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl

from waypost_log_ingest.events import SCHEMA, Decoded
from waypost_log_ingest.formats.files import is_platform_log, open_events
from waypost_tables.options import ReadOptions

FOLDERS = ("openedx/single_events", "xapi/openedx_statements", "caliper/openedx_events")
SAME = (
    "kind",
    "course_id",
    "video_id",
    "question_id",
    "time",
    "activity",
    "correct",
    "event_id",
    "start",
    "end",
    "passed",
)
# A format may have no place for these.
SAME_IF_GIVEN = ("position", "seek_to", "rate", "duration")


def read(path: Path) -> Decoded:
    return Decoded.merge([Decoded(), *open_events(path, ReadOptions())])


def differences(copies: list[pl.DataFrame]) -> list[str]:
    if len({len(events) for events in copies}) > 1:
        return ["number of events"]
    both = pl.concat([events.select(SCHEMA.names()).with_row_index() for events in copies])
    counts = both.group_by("index").agg(pl.col(SAME).n_unique(), pl.col(SAME_IF_GIVEN).drop_nulls().n_unique())
    return [name for name in (*SAME, *SAME_IF_GIVEN) if (counts[name] > 1).any()]


def main(folder: Path) -> int:
    by_name = defaultdict(list)
    for path in sorted(path for name in FOLDERS for path in (folder / name).glob("*.json")):
        decoded = read(path)
        if "openedx:anonymous" not in decoded.ignored:  # The fixtures give such an event's copies a stand-in actor.
            by_name[path.name].append(decoded.events.filter(pl.col("kind") != "alias"))
    groups = {name: copies for name, copies in by_name.items() if len(copies) > 1}
    disagreeing = {name: found for name, copies in groups.items() if (found := differences(copies))}
    for name, found in disagreeing.items():
        print(f"{name} differs in {', '.join(found)}")
    used = sum(not copies[0].is_empty() for copies in groups.values())
    print(f"{len(groups) - len(disagreeing)} of {len(groups)} events agree across formats; {used} are of a used type")

    kinds, ignored = Counter[str](), Counter[str]()
    for path in sorted([*folder.rglob("*.json"), *folder.rglob("*.log")]):
        if not is_platform_log(path, ReadOptions()):
            print(f"{path.relative_to(folder)}: not a log")
            continue
        decoded = read(path)
        kinds.update(decoded.events["kind"])
        ignored.update(decoded.ignored)
        for reject in decoded.rejects:
            print(f"{path.relative_to(folder)}, line {reject.line}: {reject.cause}")
    print(f"events: {dict(kinds)}; ignored: {ignored.total()} of {len(ignored)} types")
    return bool(disagreeing)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

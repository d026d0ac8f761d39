"""The kinds of table, their columns, and how a header tells its kind."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from waypost_tables.options import TableError


class Type(Enum):
    """How a column's cells are read."""

    ID = auto()
    TEXT = auto()
    WORD = auto()  # Text from a vocabulary, read in lower case.
    NUMBER = auto()
    INTEGER = auto()
    SECONDS = auto()  # A number, or a clock reading such as 12:30.
    LENGTH = auto()  # Seconds that cannot be negative.
    PERCENTAGE = auto()  # 0 to 100, with or without the sign.
    SCORE = auto()  # 0 to 1, a percentage with its sign, or a word such as "correct".
    FLAG = auto()
    TIME = auto()
    END_TIME = auto()  # A date alone means its last millisecond.
    LIST = auto()
    JSON_LIST = auto()


@dataclass(frozen=True)
class Kind:
    """A kind of table. A header with one of the columns in `unless` is not taken for it without `--kind`."""

    needs: Mapping[str, Type]
    may_have: Mapping[str, Type]
    unless: tuple[str, ...] = ()

    @property
    def columns(self) -> dict[str, Type]:
        return {**self.needs, **self.may_have}


def _ids(*names: str) -> dict[str, Type]:
    return dict.fromkeys(names, Type.ID)


def _texts(*names: str) -> dict[str, Type]:
    return dict.fromkeys(names, Type.TEXT)


_TIME = {"time": Type.TIME}
_ACCESS = {"release_time": Type.TIME, "close_time": Type.END_TIME, "hidden": Type.FLAG, "access_groups": Type.LIST}
_PERIOD = {"start": Type.TIME, "end": Type.END_TIME}

KINDS: Mapping[str, Kind] = {
    "heartbeats": Kind(
        _ids("learner_id", "video_id") | _TIME | {"position": Type.SECONDS},
        _ids("course_id", "event_id") | {"rate": Type.NUMBER, "duration": Type.SECONDS},
        unless=("seconds", "watch_percentage", "kind"),
    ),
    "views": Kind(
        _ids("learner_id", "video_id"),
        _TIME | _ids("course_id", "event_id") | {"seconds": Type.SECONDS, "watch_percentage": Type.PERCENTAGE},
        unless=("position", "rate", "kind", "question_id", "correct"),
    ),
    "answers": Kind(_ids("learner_id", "question_id") | {"correct": Type.SCORE}, _TIME | _ids("course_id", "event_id")),
    "activity": Kind(
        _ids("learner_id", "course_id") | _TIME | {"kind": Type.WORD},
        {"count": Type.INTEGER} | _ids("video_id", "event_id") | _texts("text"),
        unless=("position", "correct"),
    ),
    "enrolments": Kind(_ids("learner_id", "course_id") | {"role": Type.WORD}, _PERIOD | {"passed": Type.FLAG} | _TIME),
    "aliases": Kind(_ids("alias", "learner_id"), {}),
    "outcomes": Kind(_ids("learner_id", "course_id") | {"dropped": Type.FLAG}, {"time": Type.END_TIME}),
    "courses": Kind(
        _ids("course_id"), _texts("title", "discipline") | _PERIOD, unless=("learner_id", "video_id", "question_id")
    ),
    "videos": Kind(
        _ids("video_id"),
        _ids("course_id")
        | _texts("course_title", "chapter", "unit", "title", "text", "url", "subtitles")
        | {"position": Type.INTEGER, "concepts": Type.LIST}
        | _ACCESS
        | dict.fromkeys(("duration", "clip_start", "clip_end"), Type.LENGTH),
        unless=("learner_id", "question_id", "time"),
    ),
    "questions": Kind(
        _ids("question_id"),
        _ids("course_id", "video_id", "test_id")
        | _texts("unit", "text", "passage")
        | _ACCESS
        | {"concepts": Type.LIST, "options": Type.JSON_LIST, "difficulty": Type.NUMBER},
        unless=("learner_id",),
    ),
    "prerequisites": Kind(_texts("concept", "requires"), {}),
    "objectives": Kind(
        _texts("text"), _ids("course_id") | {"levels": Type.LIST}, unless=("learner_id", "video_id", "question_id")
    ),
}
COLUMNS = frozenset(column for kind in KINDS.values() for column in kind.columns)

# A list cell that holds one of these has no value. None and null are not among them, since they may be concepts.
NO_LIST = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "\\N", "-")

# Other systems' names for the two columns whose absence would quietly change what a table means.
_LOOKALIKES = {
    "learner_id": re.compile(r"(user|student|learner|pupil|participant|person|member|actor|viewer)(id|name)?|uid"),
    "time": re.compile(r"(event|view|watch|start)?(timestamp|datetime|date|time)(utc|ms)?|ts|start|when|.+edat"),
}


def bare(name: str) -> str:
    """A column's name without case, spaces or punctuation, so that "Learner ID" is `learner_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


_BY_BARE_NAME = {bare(column): column for column in COLUMNS}


def our_names(header: Iterable[str], renames: Mapping[str, str]) -> dict[str, str]:
    """Maps each name of a header to ours, or to itself. A column whose name `renames` gave away is left out."""
    wanted = {}
    for theirs, ours in renames.items():
        if bare(ours) not in _BY_BARE_NAME:
            raise TableError(f"--map {theirs}={ours}: no table has a column {ours}; the order is theirs=ours")
        wanted[bare(theirs)] = _BY_BARE_NAME[bare(ours)]
    header = list(header)
    renamed = {name: wanted[bare(name)] for name in header if bare(name) in wanted}
    rest = {name: _BY_BARE_NAME.get(bare(name), name) for name in header if name not in renamed}
    return {name: ours for name, ours in rest.items() if ours not in renamed.values()} | renamed


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise TableError(f"--kind {name} is unknown; the kinds are {', '.join(KINDS)}")
    return KINDS[name]


def kind_of(columns: Iterable[str]) -> str:
    """The one kind that a header can be. Raises TableError, saying what is missing, if there is none or several."""
    names = list(our_names(columns, {}).values())
    header = set(names)
    # A video's duration is joined to every sort of export, so it is no sign of heartbeats.
    telling = header - {"duration"} if "learner_id" in header else header
    family = {name: kind for name, kind in KINDS.items() if "learner_id" in kind.needs or "learner_id" not in header}
    score = {name: len(telling & kind.columns.keys()) for name, kind in family.items()}
    complete = [name for name, kind in family.items() if header >= kind.needs.keys()]
    best = [name for name in family if score[name] == max(score.values())]
    fitting = [name for name in best if name in complete and header.isdisjoint(KINDS[name].unless)]
    if len(fitting) == 1:
        _refuse_lookalikes(fitting[0], names)
        return fitting[0]
    found = ", ".join(repr(name[:40]) for name in names[:20])
    if not header & COLUMNS:
        needs = "; ".join(f"{name} need {', '.join(kind.needs)}" for name, kind in KINDS.items())
        raise TableError(f"none of the columns {found} is known. Rename them with --map theirs=ours: {needs}")
    lacks = [
        f"as {name} it lacks {', '.join(column for column in KINDS[name].needs if column not in header)}"
        for name in best
        if name not in complete
    ]
    could_be = [f"--kind {name} reads it as {name}" for name in complete]
    advice = "; ".join([*lacks, *(["--map theirs=ours renames a column"] if lacks else []), *could_be])
    raise TableError(f"the columns {found} do not tell the kind of table: {advice}")


def _refuse_lookalikes(kind: str, names: list[str]) -> None:
    columns = KINDS[kind].columns
    ours = "time" if "learner_id" in names else "learner_id"
    if ours in names or (ours == "time" and kind not in ("views", "answers")):
        return
    for name in names:
        if name not in columns and _LOOKALIKES[ours].fullmatch(bare(name)):
            raise TableError(
                f"there is no column {ours}, but {name!r} may be it: "
                f"pass --map '{name}={ours}', or --kind {kind} to read the table without it"
            )

"""MOOCCubeX's entities, relations and prerequisites. They stream, since the largest takes over a gigabyte."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from waypost.catalog.v1.catalog_pb2 import Course, Placement, Prerequisite, Question, Restriction, Video
from waypost_catalog.content import Item
from waypost_catalog.importing.export import Export
from waypost_catalog.importing.markup import html_text
from waypost_catalog.importing.sending import track_of
from waypost_tables import files, limits
from waypost_tables.cells import naming
from waypost_tables.options import TableError
from waypost_tables.subtitles import tidy_cues

Record = TypeVar("Record")

_FOLDERS = ("entities", "relations", "prerequisites")
# The files that are read, each with what its start must hold. Other people's files have these names too.
_SIGNS = {
    "course.json": rb'"resource"\s*:',
    "video.json": rb'"ccid"\s*:',
    "problem.json": rb'"exercise_id"\s*:',
    "course-field.json": rb'"course_name"\s*:',
    **dict.fromkeys(("cs.json", "math.json", "psy.json"), rb'"c1"\s*:'),
    **dict.fromkeys(("video_id-ccid.txt", "exercise-problem.txt", "concept-video.txt", "concept-problem.txt"), rb"\t"),
}
UNUSED = ("school.json", "teacher.json", "concept.json", "other.json", "paper.json", "user-xiaomu.json")


class _Resource(msgspec.Struct):
    resource_id: str
    titles: list[str | None] = []
    chapter: str | float | None = None


class _Course(msgspec.Struct):
    id: str | int
    resource: list[_Resource]
    name: str | None = None
    field: list[str] | None = None


class _CourseField(msgspec.Struct):
    course_id: str | int
    field: list[str]


class _Recording(msgspec.Struct):
    ccid: str
    name: str | None = None
    start: list[float] = []
    end: list[float] = []
    text: list[str] = []


class _Problem(msgspec.Struct):
    id: str | int | None = None
    problem_id: str | int | None = None
    exercise_id: str | int | None = None
    content: str | None = None
    option: dict[str, Any] | list[Any] | None = None


class _Pair(msgspec.Struct):
    c1: str
    c2: str
    ground_truth: float | None = None


def data_set_of(path: Path) -> Path | None:
    """The data set's folder, if this is one of its files of content."""
    if path.name not in _SIGNS or not path.is_file():
        return None
    with path.open("rb") as file:
        if not re.search(_SIGNS[path.name], file.read(limits.MB // 16)):
            return None
    folder = path.absolute().parent
    return folder.parent if folder.name in _FOLDERS else folder


def read(folder: Path, export: Export) -> Iterator[Item]:
    return _Reader(folder, export).items()


class _Reader:
    def __init__(self, folder: Path, export: Export) -> None:
        self._folder, self._export = folder, export
        self._places = defaultdict[str, list[Placement]](list)  # Of videos and exercises.
        self._titles: dict[str, str] = {}

    def items(self) -> Iterator[Item]:
        if self._find("video.json") and not (self._find("course.json") and self._find("video_id-ccid.txt")):
            raise TableError("video.json names videos by ccid, so it needs course.json and video_id-ccid.txt nearby")
        yield from self._courses()
        yield from self._videos()
        yield from self._questions()
        for name in ("cs.json", "math.json", "psy.json"):
            for pair in self._records(name, _Pair):
                # The other pairs are known to be unrelated, or have only a model's guess.
                if pair.ground_truth == 1 and pair.c1 != pair.c2:
                    yield Prerequisite(concept=_concept(pair.c2), requires=_concept(pair.c1))

    def _courses(self) -> Iterator[Course]:
        fields = {
            _prefixed("C_", each.course_id): each.field for each in self._records("course-field.json", _CourseField)
        }
        for course in self._records("course.json", _Course):
            course_id = _prefixed("C_", course.id)
            discipline = next(iter(fields.get(course_id) or course.field or ()), None)
            yield Course(course_id=course_id, title=course.name, discipline=discipline)
            for position, resource in enumerate(course.resource, 1):
                titles = [title.strip() for title in resource.titles if title and title.strip()]
                # Videos are numbered by section, as 1.2.1, and their exercises often by chapter alone, as 1.3.
                unit = str(resource.chapter or "").partition(".")[0]
                chapter = titles[0] if titles else None
                place = Placement(course_id=course_id, chapter=chapter, unit=unit, position=position)
                place.restriction.SetInParent()  # Opens what an earlier import closed.
                self._places[resource.resource_id].append(place)
                if resource.resource_id.startswith("V_"):
                    self._titles[resource.resource_id] = _title(titles)

    def _videos(self) -> Iterator[Video]:
        """Each run of a course has its own ids for the same recordings, and course.json lists only one run."""
        watched = self._watched_ids() if self._titles else set()
        runs = defaultdict[str, list[str]](list)
        for video_id, ccid in self._pairs("video_id-ccid.txt"):
            if video_id in self._titles or video_id in watched:
                runs[ccid].append(video_id)
        concepts = self._concepts("concept-video.txt")
        unmatched = self._titles.keys() - {video_id for video_ids in runs.values() for video_id in video_ids}
        for recording in self._records("video.json", _Recording):
            if len(recording.start) == len(recording.end) == len(recording.text):
                yield from self._copies(runs.pop(recording.ccid, []), recording, concepts[recording.ccid])
            else:
                self._export.faults.append(f"video.json: start, end and text of {recording.ccid} differ in length")
        for ccid, video_ids in runs.items():
            yield from self._copies(video_ids, _Recording(ccid), concepts[ccid])
        for video_id in sorted(unmatched):
            yield Video(video_id=video_id, title=self._titles[video_id], placements=self._places[video_id])

    def _copies(self, video_ids: list[str], recording: _Recording, concepts: list[str]) -> Iterator[Video]:
        original = next((video_id for video_id in video_ids if video_id in self._titles), None)
        if original is None:
            return
        cues = tidy_cues(zip(recording.start, recording.end, recording.text, strict=True))
        for video_id in video_ids:
            video = Video(
                video_id=video_id,
                title=self._titles.get(video_id) or self._titles[original] or recording.name,
                concepts=concepts,
                placements=self._places[video_id if video_id in self._titles else original],
                subtitles=[track_of(cues)] if cues else [],
                fingerprint=f"ccid:{recording.ccid}",
                original_id=original if video_id != original else None,
            )
            if video_id not in self._titles:  # Of a past run: known to histories, and never offered.
                for placement in video.placements:
                    placement.restriction.CopyFrom(Restriction(closed=True))
            yield video

    def _questions(self) -> Iterator[Question]:
        if not self._find("problem.json") and self._titles:
            self._export.whole = False  # The questions of an earlier import were not taken out of their courses.
        exercises = defaultdict[str, list[str]](list)
        for exercise_id, problem_id in self._pairs("exercise-problem.txt"):
            exercises[problem_id].append(exercise_id)
        concepts = self._concepts("concept-problem.txt")
        for problem in self._records("problem.json", _Problem):
            question_id = _prefixed("Pm_", problem.id or problem.problem_id or "")
            exercise_ids = exercises.pop(question_id, None) or [_prefixed("Ex_", problem.exercise_id or "")]
            places = [place for exercise_id in exercise_ids for place in self._places.get(exercise_id, ())]
            options = problem.option.values() if isinstance(problem.option, dict) else problem.option or ()
            yield Question(
                question_id=question_id,
                test_id=exercise_ids[0] or None,
                unit=places[0].unit if places else None,
                text=html_text(problem.content or ""),
                options=[html_text(str(option)) for option in options],
                concepts=concepts.get(question_id, ()),
                placements=places,
            )

    def _watched_ids(self) -> set[str]:
        path = self._find("user-video.json")
        blocks = files.blocks(path, self._export.encoding, limits.BATCH_ROWS, limits.BLOCK_BYTES) if path else ()
        return {found.decode() for _, _, block in blocks for found in set(re.findall(rb"V_\d+", block))}

    def _concepts(self, name: str) -> defaultdict[str, list[str]]:
        concepts = defaultdict[str, list[str]](list)
        for concept_id, item_id in self._pairs(name):
            if (concept := _concept(concept_id)) not in concepts[item_id]:
                concepts[item_id].append(concept)
        return concepts

    def _records(self, name: str, kind: type[Record]) -> Iterator[Record]:
        decoder = msgspec.json.Decoder(kind, strict=False)
        for number, line in self._lines(name):
            try:
                yield decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                self._reject(name, number, str(error))

    def _pairs(self, name: str) -> Iterator[tuple[str, str]]:
        for number, line in self._lines(name):
            first, _, second = line.decode().strip().partition("\t")
            if second and "\t" not in second:
                yield first.strip(), second.strip()
            else:
                self._reject(name, number, "it must hold two ids with a tab between them")

    def _reject(self, name: str, number: int, cause: str) -> None:
        self._export.faults.append(f"{name}, line {number}: {cause}")
        self._export.whole = False

    def _lines(self, name: str) -> Iterator[tuple[int, bytes]]:
        if path := self._find(name):
            with naming(path):
                for first, _, block in files.blocks(path, self._export.encoding, limits.BATCH_ROWS, limits.BLOCK_BYTES):
                    yield from ((at, line) for at, line in enumerate(block.split(b"\n"), first) if line.strip())

    def _find(self, name: str) -> Path | None:
        paths = (self._folder / folder / name for folder in ("", *_FOLDERS))
        return next((path for path in paths if path.is_file() and (name not in _SIGNS or data_set_of(path))), None)


def _title(titles: list[str]) -> str:
    """The last level is often just "Video"."""
    telling = [title for title in titles if title.lower() not in ("video", "视频")]
    return telling[-1] if telling else ""


def _concept(concept_id: str) -> str:
    """The name inside K_name_field."""
    return concept_id[2:].rpartition("_")[0] or concept_id if concept_id.startswith("K_") else concept_id


def _prefixed(prefix: str, key: str | int) -> str:
    """Some of the files give a bare number for an id that the others give with its prefix."""
    return f"{prefix}{key}" if str(key).isdigit() else str(key)

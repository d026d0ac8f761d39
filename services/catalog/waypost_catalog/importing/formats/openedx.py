"""Open edX's course export (OLX). A block's id is its url_name, as in the platform's events and in its reruns."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from google.protobuf.timestamp_pb2 import Timestamp

from waypost.catalog.v1.catalog_pb2 import Course, Objective, Placement, Question, Subtitles, Video
from waypost_catalog.content import Item
from waypost_catalog.importing.export import Export, fingerprint, fingerprinted
from waypost_catalog.importing.formats.openedx_blocks import QUESTION_TAGS, Block, question_text
from waypost_catalog.importing.markup import lines_of, parse_html, read_xml
from waypost_catalog.importing.objectives import stated_objectives
from waypost_catalog.importing.packages import FileError, Package
from waypost_catalog.importing.rules import CLOSED, OPEN, Rules, all_of, one_of_groups, unix_time
from waypost_catalog.importing.sending import track_of
from waypost_tables.subtitles import Cue

ENTRANCE_GROUP = "passed_entrance_exam"

_CHOOSING_TAGS = ("library_content", "itembank", "randomize", "conditional", "split_test")
_CONTAINER_TAGS = ("chapter", "sequential", "vertical", "videosequence", "problemset", "wrapper", *_CHOOSING_TAGS)
_VIDEO_TAGS = ("video", "videoalpha")
_READ_TAGS = (*_CONTAINER_TAGS, *_VIDEO_TAGS, *QUESTION_TAGS, "html")
_MAX_DEPTH = 30
_DEFAULT_TITLES = ("", "Video", "Unit", "New Unit", "Subsection", "New Subsection")  # Studio's, which say nothing.


@dataclass(frozen=True)
class _Within:
    """What a block takes from those around it."""

    rules: Rules
    chapter: str = ""
    unit: str = ""
    title: str = ""
    test_id: str = ""
    depth: int = 0


def read(package: Package, export: Export) -> Iterator[Item]:
    return _Reader(package, export).items()


class _Reader:
    def __init__(self, package: Package, export: Export) -> None:
        self._package, self._export = package, export
        root = read_xml(package, "course.xml")
        org, number, run = (root.get(name, "") for name in ("org", "course", "url_name"))
        if root.tag != "course" or not (export.course_id or (org and number and run)):
            raise FileError("course.xml does not name the org, course and url_name; pass --course-id")
        self._course_id = export.course_id or f"course-v1:{org}+{number}+{run}"
        self._policy = _policy(package, f"policies/{run}/policy.json")
        self._course = Block.load(package, root, self._policy)
        self._self_paced = self._course.flag("self_paced")
        self._entered: set[tuple[str, str]] = set()
        self._position = 0
        self._last_video_id = ""

    def items(self) -> Iterator[Item]:
        start, end = (unix_time(self._course.setting(name)) for name in ("start", "end"))
        yield Course(
            course_id=self._course_id,
            title=self._course.title or None,
            start_time=Timestamp(seconds=start) if start else None,
            end_time=Timestamp(seconds=end) if end else None,
        )
        yield from self._objectives(map(str, self._course.listed("learning_info")))
        if "about/overview.html" in self._package:
            yield from self._page("", self._package.read("about/overview.html"))
        # A block may stand in two places. The one that is open counts.
        found = list(self._children(self._course, _Within(Rules(release=start))))
        yield from sorted(found, key=lambda item: isinstance(item, Video | Question) and _is_closed(item))

    def _children(self, parent: Block, within: _Within) -> Iterator[Item]:
        if within.depth > _MAX_DEPTH:
            raise FileError(f"blocks are nested over {_MAX_DEPTH} deep")
        children = [child for child in parent.element if child.tag in _READ_TAGS]
        chosen = _chosen(parent, len(children))
        for child in children:
            name = child.get("url_name", "")
            with self._export.part(f"{child.tag!s} {name}"):
                block = Block.load(self._package, child, self._policy)
                rules = within.rules & chosen.get(name, chosen[""]) & self._rules(block)
                yield from self._block(block, replace(within, rules=rules, depth=within.depth + 1))

    def _block(self, block: Block, within: _Within) -> Iterator[Item]:
        if block.tag in _CONTAINER_TAGS:
            if block.name and (block.tag, block.name) in self._entered:
                return
            self._entered.add((block.tag, block.name))
            if block.tag == "chapter":
                within = replace(within, chapter=block.title, unit=block.name)
            elif block.tag == "sequential":
                within = replace(within, unit=block.name, test_id=block.name if block.flag("graded") else "")
            if block.tag not in _CHOOSING_TAGS:
                within, self._last_video_id = replace(within, title=_title(block, within)), ""
            yield from self._children(block, within)
        elif block.tag == "html":
            if not within.rules.closed:
                yield from self._page(block.title or within.title, block.html(self._package))
        elif not block.name:
            self._export.notes.append(f"a {block.tag} in {within.title!r} has no url_name, so it is left out")
        elif block.tag in _VIDEO_TAGS:
            self._last_video_id = block.name
            yield self._video(block, within)
        elif not block.tag.startswith("lti") or block.flag("has_score"):
            text, options = question_text(block)
            text = text or block.title or within.title
            question = Question(question_id=block.name, text=text, options=options, unit=within.unit)
            question.placements.append(self._placement(block, within))
            if within.test_id:
                question.test_id = within.test_id
            if self._last_video_id:
                question.video_id = self._last_video_id
            yield fingerprinted(question)

    def _rules(self, block: Block) -> Rules:
        # Opening a timed exam starts its clock, so its parts are never something to offer.
        if block.flag("visible_to_staff_only") or block.flag("is_time_limited"):
            return CLOSED
        # A self-paced course ignores its blocks' dates.
        last_day = self._course.setting("end") if self._self_paced else block.setting("due")
        rules = Rules(
            release=0 if self._self_paced else unix_time(block.setting("start")),
            close=unix_time(last_day) if block.flag("hide_after_due") else 0,
        )
        if block.tag == "chapter" and self._course.flag("entrance_exam_enabled") and not block.flag("is_entrance_exam"):
            rules &= one_of_groups([ENTRANCE_GROUP])
        return rules & all_of(
            one_of_groups(f"{partition}:{group}" for group in groups) if isinstance(groups, list) else CLOSED
            for partition, groups in block.mapping("group_access").items()
            if groups
        )

    def _placement(self, block: Block, within: _Within) -> Placement:
        self._position += 1
        path = f"/courses/{quote(self._course_id, safe=':+/@')}/jump_to_id/{quote(block.name, safe='')}"
        return within.rules.placement(
            course_id=self._course_id,
            chapter=within.chapter,
            unit=within.unit,
            position=self._position,
            url=self._export.site_url + path,
        )

    def _video(self, block: Block, within: _Within) -> Video:
        start, end = (_seconds(block.setting(name)) for name in ("start_time", "end_time"))
        youtube = block.text("youtube_id_1_0") or block.text("youtube").partition("1.00:")[2].partition(",")[0]
        files = [
            *map(str, block.listed("html5_sources")),
            *(each.get("src", "") for each in block.element.iter("source")),
        ]
        source = f"youtu.be/{youtube}" if youtube else next(filter(None, [*files, block.text("edx_video_id")]), "")
        asset = block.element.find("video_asset")
        legacy = [block.text("sub"), youtube, *(PurePosixPath(file).stem for file in files)]
        tracks = self._export.tracks(self._package, self._transcripts(block, legacy))
        return Video(
            video_id=block.name,
            title=_title(block, within),
            duration=(None if asset is None else _seconds(asset.get("duration"))) or None,
            clip_start=start,
            clip_end=end if end > start else 0,
            placements=[self._placement(block, within)],
            subtitles=[_clipped(track, start, end if end > start else math.inf) for track in tracks],
            fingerprint=fingerprint(f"{start}-{end}" if start or end else "", [source]),
        )

    def _transcripts(self, block: Block, legacy_names: list[str]) -> list[tuple[str, str]]:
        """Three generations of the platform list them in three ways. The course's language goes first."""
        named = [(language, str(name)) for language, name in block.mapping("transcripts").items()]
        for each in block.element.iter("transcript"):
            language = each.get("language") or each.get("language_code", "")
            named.append((language, each.get("src") or f"{block.text('edx_video_id')}-{language}.srt"))
        guessed = [("en", f"subs_{name}.srt.sjson") for name in legacy_names if name]
        held = [(language, f"static/{name}") for language, name in named + guessed if f"static/{name}" in self._package]
        if lacking := {language for language, _ in named} - {language for language, _ in held}:
            self._export.notes.append(
                f"the export lacks the transcript of video {block.name} in {', '.join(sorted(lacking))}"
            )
        spoken = self._course.text("language") or "en"
        return sorted(held, key=lambda file: (file[0] != spoken, file[0][:2] != spoken[:2]))

    def _page(self, title: str, html: bytes) -> Iterator[Objective]:
        return self._objectives(stated_objectives(title, lines_of(parse_html(html))))

    def _objectives(self, texts: Iterator[str]) -> Iterator[Objective]:
        return (Objective(course_id=self._course_id, text=text.strip()) for text in texts if text.strip())


def _policy(package: Package, name: str) -> dict[str, Any]:
    try:
        policy = json.loads(package.read(name)) if name in package else {}
    except (ValueError, RecursionError) as error:
        raise FileError(f"{name} is not valid JSON: {error}") from error
    return policy if isinstance(policy, dict) else {}


def _chosen(parent: Block, count: int) -> dict[str, Rules]:
    """The rules for the children of a block that shows each learner only some of them. The key "" is for any other."""
    if parent.tag == "split_test":
        partition = parent.text("user_partition_id")
        return {"": CLOSED} | {
            str(key).replace("@", "/").rpartition("/")[2]: one_of_groups([f"{partition}:{group}"])
            for group, key in parent.mapping("group_id_to_child").items()
        }
    if parent.tag in ("library_content", "itembank"):
        shown = parent.text("max_count") or "1"
        return {"": OPEN if shown == "-1" or (shown.isdecimal() and float(shown) >= count) else CLOSED}
    return {"": CLOSED if parent.tag in _CHOOSING_TAGS else OPEN}


def _title(block: Block, within: _Within) -> str:
    return within.title if block.title in _DEFAULT_TITLES else block.title


def _clipped(track: Subtitles, start: float, end: float) -> Subtitles:
    """A transcript covers the whole recording, of which the course shows and teaches only the clip."""
    if (start, end) == (0, math.inf):
        return track
    cues = map(Cue, track.starts, track.ends, track.texts)
    return track_of([cue for cue in cues if cue.end >= start and cue.start < end], track.language)


def _is_closed(item: Video | Question) -> bool:
    return item.placements[0].restriction.closed


def _seconds(value: object) -> float:
    """A number, or a clock reading such as 00:05:10."""
    seconds = 0.0
    try:
        for part in str(value or 0).split(":"):
            seconds = seconds * 60 + float(part)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise FileError(f"{str(value)[:40]!r} is not a time in a video")
    return seconds

"""Moodle's backup (.mbz). Courses and modules keep their numeric ids, which are the ones in its log."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from waypost.catalog.v1.catalog_pb2 import Course, Objective, Placement, Question, Video
from waypost_catalog.content import Item
from waypost_catalog.importing.export import Export, fingerprint, fingerprinted, web_url
from waypost_catalog.importing.formats.moodle_fields import Availability, field, number
from waypost_catalog.importing.formats.moodle_quizzes import QuestionBank, quiz_name
from waypost_catalog.importing.languages import split_language
from waypost_catalog.importing.markup import Element, embedded, html_text, lines_of, parse_html, read_xml
from waypost_catalog.importing.objectives import stated_objectives
from waypost_catalog.importing.packages import FileError, Package
from waypost_catalog.importing.rules import CLOSED, OPEN, Rules
from waypost_tables.subtitles import SUFFIXES

# Opening one of these is a view in Moodle's log, as docs/formats.md lists them.
_VIEWED = re.compile(r"page|resource|url|book|lesson|scorm|h5pactivity|hvp|\w*video\w*")
_PAGES = "intro | content | chapters/chapter[not(hidden = 1)]/content | pages/page/contents"
_SOURCES = ("externalurl", "vimeo_url", "videourl")


@dataclass(frozen=True)
class _Section:
    section_id: str
    chapter: str
    rules: Rules


def read(package: Package, export: Export) -> Iterator[Item]:
    return _Reader(package, export).items()


class _Reader:
    def __init__(self, package: Package, export: Export) -> None:
        self._package, self._export = package, export
        information = read_xml(package, "moodle_backup.xml").find("information")
        if information is None or not field(information, "original_course_id"):
            raise FileError("moodle_backup.xml does not name its course")
        self._backup = information
        self._course_id = export.course_id or field(information, "original_course_id")
        self._site_url = export.site_url or web_url(field(information, "original_wwwroot")).rstrip("/")
        self._listed_sections = {field(each, "sectionid"): each for each in information.iterfind("contents/sections/*")}
        self._availability = Availability(read_xml(package, "groups.xml") if "groups.xml" in package else None)
        self._sections: dict[str, _Section] = {}
        self._subsections: dict[str, _Section] = {}  # What their modules hand down, by module id.
        self._course_rules = OPEN
        self._position = 0

    def items(self) -> Iterator[Item]:
        backup = self._backup
        self._export.whole = field(backup, "details/detail/type") == "course" and not backup.xpath(
            "settings/setting[name = 'activities' and value = 0]"
        )
        course = Course(course_id=self._course_id, title=html_text(field(backup, "original_course_fullname")) or None)
        for time, name in ((course.start_time, "startdate"), (course.end_time, "enddate")):
            if seconds := number(backup, f"original_course_{name}"):
                time.seconds = seconds
        if "course/course.xml" in self._package:
            settings = read_xml(self._package, "course/course.xml")
            if field(settings, "visible") == "0":
                self._course_rules = CLOSED
                self._export.notes.append("the course is hidden from learners, so none of it will be offered")
            yield from self._objectives("", parse_html(field(settings, "summary")))
        yield course
        if "outcomes.xml" in self._package:
            names = (field(outcome, "fullname") for outcome in read_xml(self._package, "outcomes.xml"))
            yield from (Objective(course_id=self._course_id, text=name) for name in names if name)
        for listed in backup.iterfind("contents/activities/activity"):
            with self._export.part(f"module {field(listed, 'moduleid')}"):
                yield from self._enter_section(field(listed, "sectionid"))
                yield from self._module(listed, self._sections[field(listed, "sectionid")])

    def _enter_section(self, section_id: str) -> Iterator[Objective]:
        if section_id in self._sections:
            return
        listed = self._listed_sections.get(section_id)
        if listed is None:  # A backup of one activity.
            self._sections[section_id] = _Section("", "", OPEN)
            return
        section = read_xml(self._package, f"{field(listed, 'directory')}/section.xml")
        chapter = html_text(field(section, "name")) or f"Section {field(section, 'number')}"
        outer = self._course_rules
        if parent_id := field(listed, "parentcmid"):
            parent = self._subsections.get(parent_id) or _Section("", chapter, CLOSED)
            chapter, outer = parent.chapter, parent.rules
        rules = outer & self._availability.rules(section, "availabilityjson")
        self._sections[section_id] = _Section(section_id, chapter, rules)
        if not rules.closed:
            yield from self._objectives(chapter, parse_html(field(section, "summary")))

    def _module(self, listed: Element, section: _Section) -> Iterator[Item]:
        module_id, kind, folder = (field(listed, name) for name in ("moduleid", "modulename", "directory"))
        settings = read_xml(self._package, f"{folder}/module.xml")
        rules = section.rules & self._availability.rules(settings, "availability")
        viewed = bool(_VIEWED.fullmatch(kind))
        activity = read_xml(self._package, f"{folder}/{kind}.xml") if viewed or kind in ("quiz", "label") else None
        body = None if activity is None else activity.find("*")
        self._availability.passed(module_id, settings, body if viewed else None)
        if kind == "subsection":
            self._subsections[module_id] = _Section(section.section_id, section.chapter, rules)
        if activity is None or body is None:
            return
        title = html_text(field(body, "name") or field(listed, "title"))
        page = parse_html("".join(f"<div>{field(part, '.')}</div>" for part in body.xpath(_PAGES)))
        if not rules.closed:
            yield from self._objectives(title, page)
        opens, closes = ("available", "deadline") if kind == "lesson" else ("timeopen", "timeclose")
        rules &= Rules(release=number(body, opens), close=number(body, closes))
        if field(body, "usepassword") == "1" or (kind == "quiz" and field(body, "password")):
            rules = CLOSED
        url = f"{self._site_url}/mod/{kind}/view.php?id={module_id}"
        if viewed:
            video = self._video(body, page, self._files[activity.get("contextid", "")])
            video.video_id, video.title = module_id, title
            video.placements.append(self._placement(section, rules, url))
            yield video
        elif kind == "quiz":
            name = quiz_name(field(self._backup, "original_course_shortname"), field(body, "name"))
            for count, (text, options) in enumerate(self._bank.asked(body), 1):
                question = Question(question_id=f"{name}:Q{count}", test_id=module_id, text=text, options=options)
                question.unit = section.section_id
                question.placements.append(self._placement(section, rules, url))
                yield fingerprinted(question)

    def _video(self, body: Element, page: Element, files: dict[str, str]) -> Video:
        text = "\n".join(line.text for line in lines_of(page))
        labelled = {
            posixpath.basename(unquote(each.get("src", ""))): each.get("srclang") for each in page.iter("track")
        }
        subtitles = [
            (labelled.get(name) or split_language(name)[1], f"files/{digest[:2]}/{digest}")
            for name, digest in files.items()
            if name.lower().endswith(SUFFIXES)
        ]
        # A backup may be made without its files.
        subtitles = [(language, name) for language, name in subtitles if name in self._package]
        sources = [*(field(body, name) for name in _SOURCES), *embedded(page), *sorted(files.values())]
        return Video(
            text=text,
            subtitles=self._export.tracks(self._package, subtitles),
            fingerprint=fingerprint(text, sources),
        )

    def _placement(self, section: _Section, rules: Rules, url: str) -> Placement:
        self._position += 1
        if not section.section_id:  # One activity knows neither its place nor its section's rules, so it lifts none.
            place = Placement if rules == OPEN else rules.placement
            return place(course_id=self._course_id, url=url)
        position = self._position if "course/course.xml" in self._package else None
        return rules.placement(
            course_id=self._course_id, chapter=section.chapter, unit=section.section_id, position=position, url=url
        )

    def _objectives(self, title: str, page: Element) -> Iterator[Objective]:
        return (Objective(course_id=self._course_id, text=text) for text in stated_objectives(title, lines_of(page)))

    @cached_property
    def _bank(self) -> QuestionBank:
        return QuestionBank(read_xml(self._package, "questions.xml") if "questions.xml" in self._package else None)

    @cached_property
    def _files(self) -> defaultdict[str, dict[str, str]]:
        """The hash of each file's content by its name, for each module's context. What learners sent is elsewhere."""
        files = defaultdict[str, dict[str, str]](dict)
        for file in read_xml(self._package, "files.xml") if "files.xml" in self._package else ():
            if field(file, "filename") != "." and not field(file, "filearea").startswith("essay"):
                files[field(file, "contextid")][field(file, "filename")] = field(file, "contenthash")
        return files

"""IMS Common Cartridge 1.0 to 1.3. Its pages, links, files and tools become videos, and its assessments questions."""

import mimetypes
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from waypost.catalog.v1.catalog_pb2 import Course, Objective, Placement, Question, Video
from waypost_catalog.content import Item
from waypost_catalog.importing.export import Export, fingerprint, fingerprinted, web_url
from waypost_catalog.importing.formats.canvas import CanvasSettings, page_rules, text_at
from waypost_catalog.importing.languages import split_language
from waypost_catalog.importing.markup import Element, embedded, html_text, lines_of, parse_html, read_xml
from waypost_catalog.importing.objectives import stated_objectives
from waypost_catalog.importing.packages import FileError, Package
from waypost_catalog.importing.rules import CLOSED, OPEN, Rules
from waypost_tables.subtitles import SUFFIXES

_UNIQUE = re.compile(r"[0-9a-fA-F]{8}(?:[-_]?[0-9a-fA-F]{4}){5}")  # A hash or UUID. "R1" is in many cartridges.
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"


def read(package: Package, export: Export) -> Iterator[Item]:
    return _Reader(package, export).items()


class _Reader:
    def __init__(self, package: Package, export: Export) -> None:
        self._package, self._export = package, export
        self._manifest = read_xml(package, "imsmanifest.xml")
        self._title = text_at(self._manifest, "metadata//general/title/*") or text_at(
            self._manifest, ".//organization/title"
        )
        identifier = self._manifest.get("identifier", "")
        self._course_id = export.course_id or (identifier if _UNIQUE.search(identifier) else self._title)
        if not self._course_id:
            raise FileError("the manifest has neither a title nor an id of its own; pass --course-id")
        self._resources = {each.get("identifier", ""): each for each in self._manifest.iterfind("resources/resource")}
        self._canvas = CanvasSettings(package, self._id)
        self._subtitles: dict[str, list[tuple[str, str]]] = {}  # By the path of their video, less its suffix.
        for name in (name for resource in self._resources.values() for name in self._files(resource)):
            if name.lower().endswith(SUFFIXES):
                stem, language = split_language(name)
                self._subtitles.setdefault(stem, []).append((language, name))
        self._position = 0

    def items(self) -> Iterator[Item]:
        yield Course(course_id=self._course_id, title=self._title or None, **self._canvas.period())
        yield from (Objective(course_id=self._course_id, text=text) for text in self._canvas.objectives())
        outlined = [item for item in self._manifest.iterfind(".//organization//item") if item.get("identifierref")]
        # A resource may stand in two places. The one that is open counts.
        rules = {item: self._canvas.item_rules(item.get("identifier", "")) for item in outlined}
        open_ids = {item.get("identifierref") for item in outlined if not rules[item].closed}
        for item in outlined:
            identifier = item.get("identifierref", "")
            if identifier in self._resources and not (rules[item].closed and identifier in open_ids):
                modules = [outer for outer in item.iterancestors("item") if text_at(outer, "title")]
                where = (
                    {"chapter": text_at(modules[-1], "title"), "unit": modules[0].get("identifier", "")}
                    if modules
                    else {}
                )
                with self._export.part():
                    yield from self._resource(identifier, text_at(item, "title"), rules[item], where)
        listed = {item.get("identifierref") for item in outlined}
        for identifier, resource in self._resources.items():
            if identifier not in listed and self._stands_alone(resource):
                with self._export.part():
                    yield from self._resource(identifier, "", OPEN, {})

    def _stands_alone(self, resource: Element) -> bool:
        """Outside the outline, most files are the pictures and parts of pages."""
        name = next(self._files(resource), "")
        return resource.get("type", "").endswith("/assessment") or name.startswith("wiki_content/") or _is_video(name)

    def _resource(self, identifier: str, title: str, rules: Rules, where: dict[str, str]) -> Iterator[Item]:
        resource = self._resources[identifier]
        kind, name = resource.get("type", ""), next(self._files(resource), "")
        roles = {text_at(role, "value") for role in resource.iter("intendedEndUserRole")}
        if roles and "Learner" not in roles:
            rules = CLOSED
        rules &= self._canvas.resource_rules(identifier, name)
        if kind.endswith("/assessment"):
            yield from self._questions(identifier, self._canvas.full_assessment(identifier) or name, rules, where)
            return
        video, url = Video(video_id=self._id(identifier)), ""
        if kind.startswith(("imswl", "imsbasiclti")):
            link = read_xml(self._package, name)
            url = web_url(next((each.get("href", "") for each in link.iter("url")), ""))
            title, video.text = title or text_at(link, "title"), text_at(link, "description")
            video.fingerprint = fingerprint(sources=[url])
        elif kind != "webcontent":
            return
        elif name.lower().endswith((".html", ".htm")) and not web_url(name):
            page = parse_html(self._package.read(name))
            title, lines = title or text_at(page, "head/title"), lines_of(page)
            rules &= page_rules(page)
            video.text = "\n".join(line.text for line in lines)
            video.fingerprint = fingerprint(video.text, embedded(page))
            video.subtitles.extend(self._export.tracks(self._package, self._page_subtitles(page, name)))
            if not rules.closed:
                yield from (Objective(course_id=self._course_id, text=text) for text in stated_objectives(title, lines))
        else:
            url = web_url(name)
            video.subtitles.extend(self._export.tracks(self._package, self._file_subtitles(identifier, name)))
        video.title = title or posixpath.splitext(posixpath.basename(name))[0]
        video.placements.append(self._placement(rules, url=url, **where))
        yield video

    def _questions(self, identifier: str, name: str, rules: Rules, where: dict[str, str]) -> Iterator[Question]:
        for count, item in enumerate(read_xml(self._package, name).iter("item"), 1):
            ident = item.get("ident") or str(count)
            asked = item.xpath("presentation//mattext[not(ancestor::response_label)]")
            options = ("".join(map(_material, label.iter("mattext"))) for label in item.iter("response_label"))
            question = Question(
                question_id=self._id(ident if _UNIQUE.search(ident) else f"{identifier}:{ident}"),
                test_id=self._id(identifier),
                unit=where.get("unit", ""),
                text="\n".join(map(_material, asked)),
                # The labels of a text field hold its right answers.
                options=filter(None, options) if item.find(".//render_choice") is not None else (),
                placements=[self._placement(rules, **where)],
            )
            yield fingerprinted(question)

    def _placement(self, rules: Rules, **fields: str) -> Placement:
        self._position += 1
        return rules.placement(course_id=self._course_id, position=self._position, **fields)

    def _page_subtitles(self, page: Element, name: str) -> list[tuple[str, str]]:
        """Those of its track elements, and of the video files that it plays."""
        found = [(each.get("srclang", ""), self._linked(each.get("src", ""), name)) for each in page.iter("track")]
        for source in embedded(page):
            found += self._subtitles.get(posixpath.splitext(self._linked(source, name))[0], [])
        return [(language, file) for language, file in found if file in self._package]

    def _file_subtitles(self, identifier: str, name: str) -> list[tuple[str, str]]:
        tracks = [(language, self._resources.get(track)) for language, track in self._canvas.tracks(identifier)]
        named = [(language, file) for language, each in tracks if each is not None for file in self._files(each)]
        return named + (self._subtitles.get(posixpath.splitext(name)[0], []) if _is_video(name) else [])

    def _linked(self, link: str, page_name: str) -> str:
        before, base, rest = re.sub(r"\$IMS[-_]CC[-_]FILEBASE\$", "\0", unquote(link.partition("?")[0])).partition("\0")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(page_name), rest.lstrip("/") if base else before))
        return f"web_resources/{rest.lstrip('/')}" if base and beside not in self._package else beside

    def _files(self, resource: Element) -> Iterator[str]:
        """The main one first. Some exporters escape their names as URLs, and some do not."""
        base = resource.get(_XML_BASE, "")
        for href in filter(None, (each.get("href") for each in resource.iter("resource", "file"))):
            yield base + href if base + href in self._package or web_url(href) else unquote(base + href)

    def _id(self, identifier: str) -> str:
        return identifier if _UNIQUE.search(identifier) else f"{self._course_id}:{identifier}"


def _material(element: Element) -> str:
    text = "".join(element.itertext())
    return html_text(text) if element.get("texttype") == "text/html" else " ".join(text.split())


def _is_video(name: str) -> bool:
    return (mimetypes.guess_type(name)[0] or "").startswith("video/")

"""What Canvas adds to a cartridge: publishing, dates, module requirements, outcomes and captions."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from lxml import etree

from waypost_catalog.importing.markup import Element, html_text, lines_of, parse_html, read_xml
from waypost_catalog.importing.objectives import stated_objectives
from waypost_catalog.importing.packages import Package
from waypost_catalog.importing.rules import CLOSED, OPEN, Rules, all_of, any_of, unix_time

_VIEWED_TYPES = ("WikiPage", "Attachment", "ExternalUrl", "ContextExternalTool")


def text_at(element: Element, path: str) -> str:
    return " ".join((element.findtext(path) or "").split())


def page_rules(page: Element) -> Rules:
    meta = {each.get("name"): each.get("content", "") for each in page.iter("meta")}
    hidden = meta.get("workflow_state", "active") != "active" or meta.get("only_visible_to_overrides") == "true"
    return CLOSED if hidden else Rules(release=unix_time(meta.get("unlock_at")), close=unix_time(meta.get("lock_at")))


def _own_rules(element: Element) -> Rules:
    """Of a module, its item, a file, a folder or a quiz."""
    closing = [("workflow_state", "unpublished"), ("available", "false"), ("only_visible_to_overrides", "true")]
    if element.tag != "module":  # A module's `locked` is how it stood for whoever exported it.
        closing += [("locked", "true"), ("hidden", "true")]
    if any(text_at(element, name) == value for name, value in closing) or text_at(element, "access_code"):
        return CLOSED
    return Rules(release=unix_time(text_at(element, "unlock_at")), close=unix_time(text_at(element, "lock_at")))


class CanvasSettings:
    """Says nothing about a cartridge from elsewhere."""

    def __init__(self, package: Package, video_id: Callable[[str], str]) -> None:
        self._package, self._video_id = package, video_id
        files = self._settings("files_meta")
        self._files = {file.get("identifier"): _own_rules(file) for file in files.iter("file")}
        self._folders = {f"web_resources/{each.get('path')}": _own_rules(each) for each in files.iter("folder")}
        self._media = {each.get("identifierref"): each for each in self._settings("media_tracks")}
        self._items: dict[str, Rules] = {}
        completions: dict[str, Rules] = {}
        for module in self._settings("module_meta"):
            required = (text_at(each, "identifierref") for each in module.iterfind("prerequisites/prerequisite"))
            rules = _own_rules(module) & all_of(completions.get(module_id, OPEN) for module_id in required)
            completions[module.get("identifier", "")] = self._read_module(module, rules)

    def _read_module(self, module: Element, rules: Rules) -> Rules:
        """Returns what completing it takes."""
        asked = {text_at(each, "identifierref"): each.get("type") for each in module.iter("completionRequirement")}
        steps: list[Rules] = []
        sequential = text_at(module, "require_sequential_progress") == "true"
        so_far = rules
        for item in module.iterfind("items/item"):
            item_id, own = item.get("identifier", ""), _own_rules(item)
            self._items[item_id] = so_far & own
            if item_id in asked and not own.closed:
                viewed = asked[item_id] == "must_view" and text_at(item, "content_type") in _VIEWED_TYPES
                steps.append(Rules(after=(self._video_id(text_at(item, "identifierref")),)) if viewed else CLOSED)
                so_far &= steps[-1] if sequential else OPEN
        if text_at(module, "workflow_state") == "unpublished":  # Canvas passes over such a prerequisite.
            return OPEN
        return rules & (any_of(steps) if steps and text_at(module, "requirement_count") == "1" else all_of(steps))

    def period(self) -> dict[str, Any]:
        settings = self._settings("course_settings")
        times = {"start_time": text_at(settings, "start_at"), "end_time": text_at(settings, "conclude_at")}
        return {name: {"seconds": unix_time(time)} for name, time in times.items() if time}

    def objectives(self) -> Iterator[str]:
        for outcome in self._settings("learning_outcomes").iter("learningOutcome"):
            if text := html_text(outcome.findtext("description") or "") or text_at(outcome, "title"):
                yield text
        if "course_settings/syllabus.html" in self._package:
            yield from stated_objectives("", lines_of(parse_html(self._package.read("course_settings/syllabus.html"))))

    def item_rules(self, item_id: str) -> Rules:
        return self._items.get(item_id, OPEN)

    def resource_rules(self, identifier: str, file_name: str) -> Rules:
        quiz = f"{identifier}/assessment_meta.xml"
        own = _own_rules(read_xml(self._package, quiz)) if quiz in self._package else self._files.get(identifier, OPEN)
        return own & all_of(self._folders.get(str(folder), OPEN) for folder in PurePosixPath(file_name).parents)

    def full_assessment(self, identifier: str) -> str | None:
        """The standard's copy lacks the types of question that only Canvas has."""
        name = f"non_cc_assessments/{identifier}.xml.qti"
        return name if name in self._package else None

    def tracks(self, identifier: str) -> list[tuple[str, str]]:
        """The language and resource of each of a video file's captions."""
        return [(track.get("locale", ""), track.get("identifierref", "")) for track in self._media.get(identifier, ())]

    def _settings(self, name: str) -> Element:
        file = f"course_settings/{name}.xml"
        return read_xml(self._package, file) if file in self._package else etree.Element(name)

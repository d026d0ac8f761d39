"""A Moodle backup's values, and the trees of conditions that restrict its sections and modules."""

import json
from typing import Any

from waypost_catalog.importing.markup import Element
from waypost_catalog.importing.packages import FileError
from waypost_catalog.importing.rules import CLOSED, OPEN, Rules, all_of, any_of, one_of_groups

_PREVIOUS_MODULE = "-1"
_AUTOMATIC = "2"
_COMPLETE = "1"


def field(element: Element, path: str) -> str:
    text = (element.findtext(path) or "").strip()
    return "" if text == "$@NULL@$" else text


def number(element: Element, path: str) -> int:
    """A count or a Unix time. Nothing is 0."""
    text = field(element, path) or "0"
    if not text.isdecimal() or len(text) > 11:
        raise FileError(f"{path} {text[:40]!r} is not a whole number or time")
    return int(text)


class Availability:
    """Goes through a course in order, since a condition may refer to the module before."""

    def __init__(self, groups: Element | None) -> None:
        self._group_ids = [] if groups is None else [group.get("id", "") for group in groups.iterfind("group")]
        self._groupings = {
            grouping.get("id", ""): [field(member, "groupid") for member in grouping.iter("grouping_group")]
            for grouping in (() if groups is None else groups.iter("grouping"))
        }
        self._completed_by_viewing: set[str] = set()
        self._previous_id = ""

    def passed(self, module_id: str, settings: Element, viewed: Element | None) -> None:
        """`viewed` is the module's own element, if opening it is a view in the log."""
        if field(settings, "completion") in ("", "0"):
            return
        self._previous_id = module_id
        if viewed is None or field(settings, "completion") != _AUTOMATIC or field(settings, "completionview") != "1":
            return
        others = (field(each, ".") for each in viewed if str(each.tag).startswith("completion"))
        if not field(settings, "completiongradeitemnumber") and all(other in ("", "0") for other in others):
            self._completed_by_viewing.add(module_id)

    def rules(self, settings: Element, tree_field: str) -> Rules:
        if field(settings, "visible") == "0":
            return CLOSED
        if not (tree := field(settings, tree_field)):
            return OPEN
        try:
            return self._condition(json.loads(tree, parse_int=str), False, field(settings, "groupingid"))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return CLOSED  # As Moodle does with a tree that it cannot read.

    def _condition(self, node: dict[str, Any], negated: bool, grouping_id: str) -> Rules:
        if "op" in node:
            negated ^= node["op"].startswith("!")
            parts = [self._condition(child, negated, grouping_id) for child in node["c"]]
            return all_of(parts) if node["op"].endswith("&") != negated or not parts else any_of(parts)
        match node["type"]:
            case "date":
                return Rules(release=int(node["t"])) if (node["d"] == ">=") != negated else Rules(close=int(node["t"]))
            case "group" if not negated:
                return one_of_groups([str(node["id"])] if node.get("id", "0") != "0" else self._group_ids)
            case "grouping" if not negated:
                return one_of_groups(self._groupings.get(node.get("id", grouping_id), ()))
            case "completion" if not negated and node["e"] == _COMPLETE:
                module_id = self._previous_id if node["cm"] == _PREVIOUS_MODULE else node["cm"]
                return Rules(after=(module_id,)) if module_id in self._completed_by_viewing else CLOSED
        return CLOSED

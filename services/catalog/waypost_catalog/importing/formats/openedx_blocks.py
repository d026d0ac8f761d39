"""One block of an Open edX course: its settings, and the text of a question."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from lxml import etree

from waypost_catalog.importing.markup import Element, html_text, read_xml, text_of
from waypost_catalog.importing.packages import FileError, Package

# The blocks whose scores reach the platform's events as answers.
QUESTION_TAGS = ("problem", "openassessment", "drag-and-drop-v2", "edx_sga", "staffgradedxblock", "lti", "lti_consumer")

_POINTER_ATTRIBUTES = {"url_name", "org", "course", "xblock-family"}
# What gives the answer away, or is no text for learners.
_NOT_ASKED = frozenset(
    {"solution", "demandhint", "hintgroup", "choicehint", "optionhint", "compoundhint", "correcthint", "answer"}
    | {
        "additional_answer",
        "stringequalhint",
        "regexphint",
        "codeparam",
        "choice",
        "option",
        "comment",
        "clarification",
    }
)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


@dataclass(frozen=True)
class Block:
    tag: str
    name: str
    element: Element
    policy: Mapping[str, Any]

    @classmethod
    def load(cls, package: Package, element: Element, policies: Mapping[str, Any]) -> Self:
        """An element with nothing but a url_name points at the file that defines it."""
        tag, name = str(element.tag), element.get("url_name", "")
        file = f"{tag}/{name.replace(':', '/')}.xml"
        empty = len(element) == 0 and not (element.text or "").strip()
        if name and empty and _POINTER_ATTRIBUTES.issuperset(element.attrib):
            # An XBlock with only default settings is written in the same way, and has no file.
            element = element if "xblock-family" in element.attrib and file not in package else read_xml(package, file)
        policy = policies.get(f"{tag}/{name}")
        return cls(tag, name, element, policy if isinstance(policy, dict) else {})

    @property
    def title(self) -> str:
        return self.text("display_name").strip()

    def setting(self, name: str) -> Any:
        """The policy file goes before attributes, which hold JSON or plain text."""
        if name in self.policy:
            return self.policy[name]
        value = self.element.get(name)
        try:
            return value and json.loads(value, parse_int=str, parse_float=str, parse_constant=str)
        except (ValueError, RecursionError):
            return value

    def text(self, name: str) -> str:
        value = self.setting(name)
        return "" if value is None else str(value).encode(errors="replace").decode()

    def flag(self, name: str) -> bool:
        return self.text(name).lower() == "true"

    def listed(self, name: str) -> list[Any]:
        value = self.setting(name)
        return value if isinstance(value, list) else []

    def mapping(self, name: str) -> dict[str, Any]:
        value = self.setting(name) or {}
        if not isinstance(value, dict):
            raise FileError(f"{name} is not a JSON object")
        return value

    def html(self, package: Package) -> bytes:
        if name := self.element.get("filename"):
            return package.read(f"html/{name.replace(':', '/')}.html")
        inline = (etree.tostring(child) for child in self.element)
        return b"".join([(self.element.text or "").encode(), *inline])


def question_text(block: Block) -> tuple[str, list[str]]:
    """The text and options, without solutions, hints and graders."""
    options: list[str] = []
    if block.tag == "problem":
        text = text_of(block.element, _NOT_ASKED)
        for element in block.element.iter("choice", "option", "optioninput"):
            if element.tag == "optioninput":
                options += ["".join(found).replace("\\'", "'") for found in _QUOTED.findall(element.get("options", ""))]
            else:
                options.append(text_of(element, _NOT_ASKED - {"choice", "option"}).replace("\n", " "))
    elif block.tag == "openassessment":
        prompts = block.element.findall("prompts/prompt") or block.element.findall("rubric/prompt")
        text = "\n".join(html_text("".join(prompt.itertext())) for prompt in prompts)
    else:
        text = html_text(block.text("question_text"))
    return text, [option for option in options if option]

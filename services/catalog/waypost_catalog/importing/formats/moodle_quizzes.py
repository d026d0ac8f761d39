"""The questions of a Moodle quiz, numbered and named as its Grades report has them."""

import html
import re
from collections.abc import Iterator

from waypost_catalog.importing.formats.moodle_fields import field, number
from waypost_catalog.importing.markup import Element, html_text

_NOT_IN_FILE_NAMES = re.compile(r"""[\x00-\x1f&<>"`|':\\/]""")
# In the other types, the stored answers are the right ones or the gaps' fillings.
_WITH_OPTIONS = ("multichoice", "multichoiceset", "oumultiresponse", "truefalse", "calculatedmulti")
_GAP = re.compile(r"\{#\d+\}|\[\[\d+\]\]")


def quiz_name(course_name: str, name: str) -> str:
    """The name of the report's file. Moodle escapes the quiz's name as HTML first, so & becomes "amp;"."""
    return _NOT_IN_FILE_NAMES.sub("", f"{course_name}-{html.escape(html_text(name), quote=False)}")


class QuestionBank:
    """Up to Moodle 3.11 a slot names a question; since 4.0, an entry of the bank and perhaps its version."""

    def __init__(self, root: Element | None) -> None:
        self._questions = (
            {} if root is None else {each.get("id"): each for each in root.iterfind(".//questions/question")}
        )
        self._entries = {} if root is None else {each.get("id"): each for each in root.iter("question_bank_entry")}

    def asked(self, quiz: Element) -> Iterator[tuple[str, list[str]]]:
        """The text and options of each numbered slot. One that draws at random has neither."""
        for slot in sorted(quiz.iterfind("question_instances/*"), key=lambda slot: number(slot, "slot")):
            question = self._in_slot(slot)
            kind = "random" if question is None else field(question, "qtype")
            if question is None or kind == "random":
                yield "", []
            elif kind != "description":  # Text between questions, which has no number.
                answers = question.iterfind("*/answers/answer") if kind in _WITH_OPTIONS else ()
                text = _GAP.sub("___", html_text(field(question, "questiontext")))
                yield text, [html_text(field(answer, "answertext")) for answer in answers]

    def _in_slot(self, slot: Element) -> Element | None:
        entry = self._entries.get(field(slot, "question_reference/questionbankentryid"))
        if entry is None:
            return self._questions.get(field(slot, "questionid"))
        wanted = field(slot, "question_reference/version")
        newest = max(
            entry.iter("question_versions"),
            key=lambda each: (
                field(each, "version") == wanted,
                field(each, "status") != "draft",
                number(each, "version"),
            ),
            default=None,
        )
        return None if newest is None else newest.find("questions/question")

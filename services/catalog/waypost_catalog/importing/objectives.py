"""Finds the objectives that a page states."""

import re
from collections.abc import Iterator, Sequence

from waypost_catalog.importing.markup import Line

_HEADING = re.compile(
    r"(?i)\b(?:learning|course|module|unit|lesson|chapter|section|week(?:'s|ly)?) (?:objectives?|outcomes?|goals?)\W*$"
    r"|^\W*(?:objectives?|outcomes|goals)\W*$|\bwhat you(?:.ll| will) learn\b"
    r"|(?:学习|教学|课程|本章|本节)(?:目标|成果)\W*$|\b(?:lernziele|objectifs|objetivos)\b[\w '’]{0,30}\W*$"
)
_LEAD_IN = re.compile(
    r"(?i)\b(?:will|should|.ll) (?:be able to|learn(?: how)?(?: to)?)(?: do)?(?: the following)?\W*$"
    r"|\b(?:objectives|outcomes) (?:\w+ ){0,5}are\b[\w ]{0,20}:$"
    r"|(?:by the end of|after completing|upon (?:successful )?completion)\b[^.]{0,100}\b(?:will|can|should)\W*$"
    r"|(?:能够|将能|将学会|可以做到)\W*$"
)
_SENTENCE = re.compile(
    r"(?i)\b(?:by the end|at the end|after completing|upon (?:successful )?completion)\b[^.]{0,100}?"
    r"\b(?:will|should|.ll) be able to ([^.]{10,600}\.)"
)
_BULLET = re.compile(r"(?:[•·▪◦*\-–]\s*|\(?\d{1,2}(?:[.)]\s+|[、）])|（\d{1,2}）)")
_ENDING = 160  # The characters of a line in which its announcement lies.
_LONGEST = 1000


def stated_objectives(title: str, lines: Sequence[Line]) -> Iterator[str]:
    """The items of a list that follows a heading or lead-in about objectives, and sentences that state one."""
    patience = 2 * _announces(title)  # How many lines, less one, may still stand before the list.
    in_list = False
    for text, listed in lines:
        bullet = _BULLET.match(text)
        if _announces(text):
            patience, in_list = 2, False
        elif patience and (listed or bullet):
            in_list = True
            if len(text) <= _LONGEST and (objective := text[bullet.end() if bullet else 0 :].rstrip(";,；")):
                yield objective
        else:
            patience, in_list = 0 if in_list else max(patience - 1, 0), False
            if "able to" in text:
                yield from (found[0].upper() + found[1:] for found in _SENTENCE.findall(text))


def _announces(text: str) -> bool:
    return bool((len(text) < 80 and _HEADING.search(text)) or _LEAD_IN.search(text[-_ENDING:]))

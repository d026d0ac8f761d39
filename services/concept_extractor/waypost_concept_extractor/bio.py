"""Reads BIO files: a token and its tag on each line, and a blank line after each text."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

from waypost_concept_extractor.documents import Span
from waypost_concept_extractor.terms import HAN, KANA
from waypost_tables.options import TableError

_TAG = r"O|([BIMESLU])(?:[-_](\S+))?"
_LINE = re.compile(rf"(?:(?P<token>\S+?)(?:[ \t]+\S+)*?(?:[ \t]+|,)|\s+)(?:{_TAG})\s*")
_UNSPACED = re.compile(f"[{HAN}{KANA}]")
_SAMPLE_LINES = 50

Token = tuple[str, str | None, str | None]  # its text, its tag's letter unless that is O, and its type


def looks_like_bio(start: str) -> bool:
    lines = [line for line in start.split("\n")[:_SAMPLE_LINES] if line.strip()]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) > len(lines)


def read_bio(path: Path, content: str, types: Collection[str] = ()) -> Iterator[tuple[str, list[Span]]]:
    """Each text with its concepts: the spans of `types`, or of every type."""
    found: set[str] = set()
    for blank, lines in groupby(enumerate(content.split("\n"), 1), lambda line: _parts_texts(line[1])):
        if not blank:
            tokens = [_token(path, number, line) for number, line in lines]
            found.update(kind for _, _, kind in tokens if kind)
            yield _joined(tokens, types)
    if types and found.isdisjoint(types):
        raise TableError(f"{path}: no span is of the types {', '.join(types)}; it has {', '.join(sorted(found))}")


def _parts_texts(line: str) -> bool:
    return not line.strip(" \t,") or line.startswith("-DOCSTART-")


def _token(path: Path, number: int, line: str) -> Token:
    if not (match := _LINE.fullmatch(line.lstrip(" ") if len(line.split()) > 1 else line)):
        raise TableError(f"{path}, line {number}: {line[:60]!r} is not a token and a tag such as B-TERM, I-TERM or O")
    return match["token"] or " ", match[2], match[3]


def _joined(tokens: list[Token], types: Collection[str]) -> tuple[str, list[Span]]:
    space = "" if any(_UNSPACED.match(token) for token, _, _ in tokens) else " "
    if all(len(token) == 1 for token, _, _ in tokens):
        space = ""
    text, spans, open_type = "", [], None
    for token, letter, kind in tokens:
        # Among Chinese words, two Latin ones still need their space.
        text += (space or " " * (len(token) > 1 and token.isascii() and text[-1:].isascii())) if text else ""
        start, text = len(text), text + token
        if letter is None or (types and kind not in types):
            open_type = None
            continue
        if letter in "IMEL" and open_type == (kind or ""):
            start = spans.pop().start
        spans.append(Span(start, len(text)))
        open_type = None if letter in "ESLU" else kind or ""
    return text, spans

"""Reads subtitles: SRT, WebVTT, SBV and Open edX's sjson."""

import html
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import webvtt

from waypost_tables import limits
from waypost_tables.cells import naming
from waypost_tables.options import TableError

SUFFIXES = (".srt", ".vtt", ".sbv", ".sjson")

_SBV_TIMES = re.compile(r"[\d:.]+,[\d:]+\.\d+\s")
_UNNUMBERED = re.compile(r"[\d:.,]+ *-->")
_ONLY_TIMES = re.compile(r"(\d+\s+)?[\d:.,]+( *--> *[\d:.,]+)?")  # A cue without text, as Open edX writes for a pause.
_ENTITY = re.compile(r"&#?\w{1,30};")  # Only with its semicolon, or "&copy" in spoken code would be a sign.
_STYLE_TAG = re.compile(r"(?i)</?(?:b|i|u|em|strong|font|span)(?: \w+=[^<>]{0,200})?>")
_NAMES = {"srt": "SRT", "vtt": "WebVTT", "sbv": "SBV"}
_CONTROLS = dict.fromkeys([*range(9), *range(14, 32), 0xFEFF])


class Cue(NamedTuple):
    start: float  # Seconds.
    end: float
    text: str  # Without markup, with its line breaks.


@dataclass(frozen=True)
class Transcript:
    cues: list[Cue]  # In order of time; none is empty.
    rejects: list[tuple[int, str]]  # The line and cause of each block that is no cue.


class _Sjson(msgspec.Struct):
    start: list[float]
    end: list[float]
    text: list[str | None]


def read_subtitles(path: Path, encoding: str | None = None) -> Transcript:
    """Raises TableError, naming the file, if it cannot be read as a whole."""
    with naming(path), path.open("rb") as file:
        return parse_subtitles(file.read(limits.SUBTITLE_BYTES + 1), encoding)


def parse_subtitles(data: bytes, encoding: str | None = None) -> Transcript:
    """The content tells the format, since platforms keep sjson under the name .srt, and SRT under .vtt."""
    if len(data) > limits.SUBTITLE_BYTES:
        raise TableError(f"subtitles may take at most {limits.SUBTITLE_BYTES // limits.MB} MB")
    encoding = encoding or json.detect_encoding(data)
    try:
        text = data.decode(encoding).replace("\ufeff", "")  # Files joined end to end have several.
    except UnicodeError as error:
        line = 1 + data.count(b"\n", 0, getattr(error, "start", 0))
        raise TableError(
            f"line {line}: the text is not {encoding}. Save it as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from error
    body = text.lstrip()
    if not body:
        raise TableError("the file is empty")
    if body.startswith("{"):
        return _sjson(body)
    skipped = text.count("\n", 0, len(text) - len(body))
    if _UNNUMBERED.match(body):  # The parser asks for the first cue's number alone.
        body, skipped = f"0\n{body}", skipped - 1
    form = "vtt" if body.startswith("WEBVTT") else "sbv" if _SBV_TIMES.match(body) else "srt"
    try:
        parsed = webvtt.from_string(body, format=form)
    except webvtt.MalformedFileError:
        raise TableError(f"line {skipped + 1}: {body[:40]!r} is not how SRT, WebVTT, SBV or sjson begins") from None
    except webvtt.WebVTTError as error:
        raise TableError(f"not valid {_NAMES[form]}: {error}") from error
    # Only WebVTT has entities by its rules, but Open edX and YouTube write them in the others too.
    plain = str if form == "vtt" else _unescaped
    cues = (
        (cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, plain(cue.text)) for cue in parsed.captions
    )
    rejects = [
        (issue.line + skipped, f"{' '.join(issue.lines)[:60]!r} is not a cue of {_NAMES[form]}")
        for issue in parsed.parse_issues
        if not _ONLY_TIMES.fullmatch(" ".join(issue.lines).strip())
    ]
    return Transcript(tidy_cues(cues), rejects)


def _sjson(text: str) -> Transcript:
    try:
        lists = msgspec.json.decode(text, type=_Sjson, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise TableError(f"not valid sjson: {error}") from error
    if not len(lists.start) == len(lists.end) == len(lists.text):
        raise TableError("not valid sjson: start, end and text differ in length")
    texts = (_unescaped(_STYLE_TAG.sub("", line or "")) for line in lists.text)
    cues = zip(lists.start, lists.end, texts, strict=True)
    return Transcript(tidy_cues((start / 1000, end / 1000, line) for start, end, line in cues), [])


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def tidy_cues(cues: Iterable[tuple[float, float, str]]) -> list[Cue]:
    """Sorted, trimmed and without empty ones, or the line that roll-up captions show again above the next."""
    tidied: list[Cue] = []
    shown, shown_until = "", 0.0
    for start, end, untrimmed in sorted(cues, key=itemgetter(0)):
        text = _trimmed(untrimmed)
        first, _, rest = text.partition("\n")
        rolled = first == shown and start - shown_until < 0.05 and (rest or end - start < 0.05)
        shown, shown_until = rest.rpartition("\n")[2] or first, end
        if text := rest if rolled else text:
            tidied.append(Cue(start, end, text) if 0 <= start <= end else Cue(max(start, 0), max(start, end, 0), text))
    return tidied


def _trimmed(text: str) -> str:
    if text.isprintable() and "  " not in text:  # Most cues: one line, with no spaces but plain ones.
        return unicodedata.normalize("NFC", text.strip())
    lines = unicodedata.normalize("NFC", text.translate(_CONTROLS)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))

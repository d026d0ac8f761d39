"""Reads subtitles: SRT, WebVTT, SBV and Open edX's sjson."""

import html
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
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
        text = data.decode(encoding).removeprefix("\ufeff")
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
    cues = (Cue(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, cue.text) for cue in parsed.captions)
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
    cues = zip(lists.start, lists.end, lists.text, strict=True)
    return Transcript(
        tidy_cues(Cue(start / 1000, end / 1000, html.unescape(line or "")) for start, end, line in cues), []
    )


def tidy_cues(cues: Iterable[Cue]) -> list[Cue]:
    """Sorted, trimmed and without empty ones, or the line that roll-up captions show again above the next."""
    tidied: list[Cue] = []
    shown, shown_until = "", 0.0
    for start, end, text in sorted(cues, key=lambda cue: cue.start):
        plain = unicodedata.normalize("NFC", text if text.isprintable() else text.translate(_CONTROLS))
        lines = [line for line in (" ".join(line.split()) for line in plain.splitlines()) if line]
        rolled = lines[:1] == [shown] and start - shown_until < 0.05 and (len(lines) > 1 or end - start < 0.05)
        shown, shown_until = lines[-1] if lines else "", end
        if lines := lines[rolled:]:
            tidied.append(Cue(max(start, 0), max(start, end, 0), "\n".join(lines)))
    return tidied

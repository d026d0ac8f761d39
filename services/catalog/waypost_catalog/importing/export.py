"""What every reader of a course export shares."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from waypost.catalog.v1.catalog_pb2 import Question, Subtitles
from waypost_catalog.importing.packages import FileError, Package
from waypost_catalog.importing.sending import track_of
from waypost_tables.options import TableError
from waypost_tables.subtitles import parse_subtitles

_YOUTUBE = re.compile(r"(?:youtu\.be/|youtube(?:-nocookie)?\.com/(?:embed/|v/|watch\?(?:[^#]{0,200}&)?v=))([\w-]{11})")
_TELLING_TEXT = 40  # A shorter text, such as "Welcome!", is found in unrelated courses.


@dataclass
class Export:
    """What the user said about an export, and what its reader has to tell them."""

    course_id: str = ""
    site_url: str = ""
    encoding: str | None = None
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    whole: bool = True  # It holds all of its courses, so what it lacks was taken out of them.

    @contextmanager
    def part(self, name: str = "") -> Iterator[None]:
        """A part that cannot be read is left out, and what is stored of it stays."""
        try:
            yield
        except FileError as error:
            self.faults.append(f"{name}: {error}" if name else str(error))
            self.whole = False

    def tracks(self, package: Package, files: Iterable[tuple[str, str]]) -> list[Subtitles]:
        """Takes each language with its file. The first readable one of a language wins."""
        tracks: dict[str, Subtitles] = {}
        for language, name in files:
            if language in tracks:
                continue
            try:
                data = package.read(name)
                try:
                    transcript = parse_subtitles(data, self.encoding)
                except TableError as error:
                    raise FileError(f"{name}: {error}") from error
            except FileError as error:
                self.faults.append(f"subtitles left out: {error}")
                continue
            self.faults += [f"{name}, line {line}: {cause}" for line, cause in transcript.rejects]
            if transcript.cues:
                tracks[language] = track_of(transcript.cues, language)
        return list(tracks.values())


def fingerprint(text: str = "", sources: Iterable[str] = ()) -> str:
    """Of content with this text and these recordings or files. Empty if that is too little to tell it by."""
    names = [f"youtube:{found[1]}" if (found := _YOUTUBE.search(source)) else source for source in sources if source]
    if len(names) == 1 and not text and names[0].startswith("youtube:"):
        return names[0]
    if not names and len(text) < _TELLING_TEXT:
        return ""
    return hashlib.sha256("\n".join([text, *names]).encode()).hexdigest()[:24]


def fingerprinted(question: Question) -> Question:
    question.fingerprint = fingerprint("\n".join([question.text, *question.options]))
    return question


def web_url(url: str) -> str:
    """Empty for anything but a web address, since pages will link to it."""
    return url.strip() if re.match(r"(?i)\s*https?://", url) else ""

"""Reads the texts of users' files: subtitles, tables, BIO files and plain text."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waypost.catalog.v1.catalog_pb2 import Subtitles
from waypost.concept_extractor.v1 import concept_extractor_pb2 as pb
from waypost_concept_extractor.bio import looks_like_bio, read_bio
from waypost_concept_extractor.documents import Span
from waypost_runtime.console import tell_rejects
from waypost_tables import files, limits
from waypost_tables.batch import LINE
from waypost_tables.cells import naming, open_text_table
from waypost_tables.kinds import bare
from waypost_tables.options import ReadOptions, TableError
from waypost_tables.subtitles import SUFFIXES, read_subtitles

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_BINARY = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_CHARACTERS = 64 * limits.MB
# Ours, and the names that it may have.
_COLUMNS = {
    "id": ("id", "video_id", "question_id"),
    "text": ("text",),
    "subtitles": ("subtitles",),
    "course": ("course_title", "course"),
    "chapter": ("chapter",),
    "title": ("title",),
    "concepts": ("concepts",),
}
_GLOSSARY_COLUMNS: dict[str, tuple[str, ...]] = {"term": ("term", "terms", "concept", "concepts")}


@dataclass(frozen=True)
class Text:
    id: str
    document: pb.Document
    concepts: Sequence[str] | None = None  # as the file labels it
    spans: Sequence[Span] | None = None  # their places, in a BIO file


@dataclass
class Reader:
    encoding: str | None = None
    types: Collection[str] = ()  # of a BIO file's spans
    rejects: int = field(default=0, init=False)  # rows and cues that were left out, and reported

    def texts(self, path: Path) -> Iterator[Text]:
        if path.is_dir():
            for file in sorted(path.rglob("[!.]*")):
                if file.suffix.lower() in (*SUFFIXES, ".txt", ".md"):
                    yield from self.texts(file)
        elif path.suffix.lower() in SUFFIXES:
            yield Text(path.name, pb.Document(subtitles=self._subtitles(path)))
        elif looks_like_bio(start := self._start(path)):
            for number, (text, spans) in enumerate(read_bio(path, self._content(path), self.types), 1):
                yield Text(f"{path.name}:{number}", pb.Document(text=text), [text[a:b] for a, b in spans], spans)
        elif _is_table(path, start, "text"):
            yield from (self._text(path, row) for row in self._rows(path, _COLUMNS, ("text", "subtitles")))
        else:
            yield Text(path.name, pb.Document(text=self._content(path)))

    def glossary(self, path: Path) -> list[str]:
        """A table's column of terms, or a term on each line. A definition may follow it, after a tab or a colon."""
        if _is_table(path, self._start(path), "term"):
            return [row["term"] for row in self._rows(path, _GLOSSARY_COLUMNS, ("term",)) if "term" in row]
        terms = (re.split(r"\t|: |：", line.strip())[0].strip() for line in self._content(path).split("\n"))
        return [term for term in terms if term and not term.startswith("#")]

    def _text(self, path: Path, row: dict[str, str]) -> Text:
        document = pb.Document(**{name: row.get(name) for name in ("text", "course", "chapter", "title")})  # type: ignore[arg-type]
        if "subtitles" in row:
            file = (path.parent / row["subtitles"].replace("\\", "/")).resolve()
            if not file.is_relative_to(path.resolve().parent):
                raise TableError(f"{path}, line {row[LINE]}: the subtitles must be inside the table's folder")
            document.subtitles.CopyFrom(self._subtitles(file))
        concepts = [name.strip() for name in row["concepts"].split(";") if name.strip()] if "concepts" in row else None
        return Text(row.get("id", row[LINE]), document, concepts)

    def _rows(self, path: Path, columns: dict[str, tuple[str, ...]], needs: Sequence[str]) -> Iterator[dict[str, str]]:
        """The cells that are not empty, and the line."""
        expected = [name for names in columns.values() for name in names]
        table = open_text_table(path, ReadOptions(encoding=self.encoding), expected)
        theirs = {bare(name): name for name in table.columns}
        found = {
            ours: theirs[bare(name)] for ours, names in columns.items() for name in names[::-1] if bare(name) in theirs
        }
        if found.keys().isdisjoint(needs):
            header = ", ".join(repr(name[:40]) for name in table.columns[:20])
            raise TableError(f"{path}: it needs a column named {' or '.join(needs)}, but has {header}")
        for rows in table.batches():
            self._report(path, [(row.line, row.cause) for row in rows.rejects])
            for cells in rows.frame.select(*found.values(), LINE).iter_rows():
                yield {name: str(cell) for name, cell in zip([*found, LINE], cells, strict=True) if cell is not None}

    def _subtitles(self, path: Path) -> Subtitles:
        transcript = read_subtitles(path, self.encoding)
        self._report(path, transcript.rejects)
        return Subtitles(starts=[cue.start for cue in transcript.cues], texts=[cue.text for cue in transcript.cues])

    def _start(self, path: Path) -> str:
        with naming(path):
            if next(files.chunks(path, 8), b"").startswith(_BINARY):
                return ""
            return next(files.texts(path, self.encoding, 8192))

    def _content(self, path: Path) -> str:
        pieces, size = [], 0
        with naming(path):
            for piece in files.texts(path, self.encoding, limits.MB):
                if (size := size + len(piece)) > _MOST_CHARACTERS:
                    raise TableError(f"it holds over {_MOST_CHARACTERS:,} characters; split it")
                pieces.append(piece)
        return "".join(pieces)

    def _report(self, path: Path, rejects: Sequence[tuple[int, str]]) -> None:
        tell_rejects(path, rejects, len(rejects))
        self.rejects += len(rejects)


def _is_table(path: Path, start: str, column: str) -> bool:
    header = [bare(name) for name in re.split(r"[\t,;]", start.partition("\n")[0])]
    named_so = not _TABLE_SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes)
    return named_so or (column in header and len(header) > 1 and all(len(name) < 30 for name in header))

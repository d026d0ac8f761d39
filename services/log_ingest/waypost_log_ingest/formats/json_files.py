"""Cuts a file of JSON into documents, each with its line: one a line, or written over many lines."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from waypost_tables import files, limits
from waypost_tables.options import TableError

Numbered = list[tuple[int, bytes]]

_BLOCK_BYTES = 8 * limits.MB
_LARGEST_DOCUMENT = 64 * limits.MB
_HEAD_BYTES = limits.MB // 4
_HEAD_LINES = 20
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_BETWEEN = re.compile(r"[\s,\[\]]*")
_PARSER = json.JSONDecoder(parse_int=str, parse_float=str)  # It only finds where a value ends.


def documents(path: Path, encoding: str | None, block_bytes: int = _BLOCK_BYTES) -> Iterator[Numbered]:
    """The file's documents, a block at a time. The elements of an array that spans the file are documents too."""
    head = next(_utf8(path, encoding, _HEAD_BYTES), b"")
    return _values(path, encoding, block_bytes) if _spans_lines(head) else _lines(path, encoding, block_bytes)


def first_documents(path: Path, encoding: str | None) -> list[bytes]:
    """A sample from the top of the file. A file that holds no JSON gives none, or some that cannot be parsed."""
    if b"{" not in next(_utf8(path, encoding, _HEAD_BYTES), b""):
        return []
    return [document for _, document in next(documents(path, encoding, _HEAD_BYTES), [])]


def _spans_lines(head: bytes) -> bool:
    """A log may begin with a line that was cut, so any whole document at the margin marks one."""
    lines = head.lstrip().split(b"\n", _HEAD_LINES)[:_HEAD_LINES]
    if _ARRAY.match(head):
        return True
    return lines[0].startswith(b"{") and not any(line.startswith(b"{") and _is_json(line) for line in lines)


def _is_json(line: bytes) -> bool:
    try:
        _PARSER.decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def _utf8(path: Path, encoding: str | None, size: int) -> Iterator[bytes]:
    """UTF-8 is passed on unchecked, so that a bad byte costs only its own record."""
    if encoding or not json.detect_encoding(next(files.chunks(path, 4), b"")).startswith("utf-8"):
        return (text.encode() for text in files.texts(path, encoding, size))
    chunks = files.chunks(path, size)
    return chain([next(chunks, b"").removeprefix(codecs.BOM_UTF8)], chunks)


def _lines(path: Path, encoding: str | None, size: int) -> Iterator[Numbered]:
    number, rest = 1, b""
    for chunk in chain(_utf8(path, encoding, size), [b"\n"]):
        lines = chunk.split(b"\n")
        lines[0] = rest + lines[0]
        if len(lines[0]) > _LARGEST_DOCUMENT:
            raise TableError(f"line {number}: longer than {_LARGEST_DOCUMENT // limits.MB} MB")
        rest = lines.pop()
        numbered = ((at, line if line[:1] == b"{" else _document(line)) for at, line in enumerate(lines, number))
        if block := [pair for pair in numbered if pair[1]]:
            yield block
        number += len(lines)


def _document(line: bytes) -> bytes:
    """The JSON after any prefix that syslog added. Nothing for a comment or a blank line."""
    line = line.strip()
    if line.startswith(b"#"):
        return b""
    return line if _ARRAY.match(line) else line[max(line.find(b"{"), 0) :]


def _values(path: Path, encoding: str | None, size: int) -> Iterator[Numbered]:
    line, text, open_arrays, tried = 1, "", 0, 0
    fault = "the JSON is cut short"
    for piece in chain(files.texts(path, encoding, size), [None]):
        text, at, block = text + (piece or ""), 0, Numbered()
        if piece is not None and len(text) < 2 * tried:  # A large document is not parsed again for every piece.
            continue
        while between := _BETWEEN.match(text, at):
            line, at = line + between[0].count("\n"), between.end()
            open_arrays += between[0].count("[") - between[0].count("]")
            try:
                end = _PARSER.raw_decode(text, at)[1]
            except json.JSONDecodeError as error:  # The next piece may complete it.
                fault = f"the JSON is cut short or broken at line {line + text.count(chr(10), at, error.pos)}"
                break
            except RecursionError:
                raise TableError(f"line {line}: the JSON is nested too deeply") from None
            block.append((line, text[at:end].encode()))
            line, at = line + text.count("\n", at, end), end
        text = text[at:]
        tried = len(text)
        if block:
            yield block
        if len(text) > _LARGEST_DOCUMENT:
            raise TableError(f"line {line}: one document is over {_LARGEST_DOCUMENT // limits.MB} MB, or {fault}")
    if text or open_arrays:
        raise TableError(f"line {line}: {fault}")

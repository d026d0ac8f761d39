"""A file's bytes, unpacked within limits, and its text in blocks of whole lines."""

import codecs
import io
import json
import lzma
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, Literal

import numpy as np
import pyarrow as pa

from waypost_tables import limits
from waypost_tables.options import TableError

_XZ = b"\xfd7zXZ\x00"
_CODECS: dict[bytes, Literal["gzip", "zstd", "bz2"]] = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The unpacked file, for formats that need to seek."""
    compressed = _start(path).startswith((_XZ, *_CODECS))
    with tempfile.TemporaryFile() if compressed else path.open("rb") as file:
        if compressed:
            file.writelines(chunks(path, limits.MB))
        yield file


def chunks(path: Path, size: int) -> Iterator[bytes]:
    """The file's unpacked bytes."""
    start = _start(path)
    codec = next((name for magic, name in _CODECS.items() if start.startswith(magic)), None)
    allowed = max(limits.UNPACK_FREE_BYTES, limits.UNPACK_RATIO * path.stat().st_size)
    with path.open("rb") as file:
        stream = lzma.open(file) if start.startswith(_XZ) else pa.CompressedInputStream(file, codec) if codec else file  # noqa: SIM115
        with closing(stream):
            try:
                while chunk := stream.read(size):
                    allowed -= len(chunk)
                    if allowed < 0:
                        raise TableError(f"unpacks to over {limits.UNPACK_RATIO} times its size; unpack it first")
                    yield chunk
            except (OSError, EOFError, lzma.LZMAError) as error:
                raise TableError(f"the file is damaged or cut short ({error})") from error


def texts(path: Path, encoding: str | None, size: int) -> Iterator[str]:
    """The file's text in pieces, with every line end as a line feed."""
    return map(bytes.decode, _utf8(path, encoding, size))


def _utf8(path: Path, encoding: str | None, size: int) -> Iterator[bytes]:
    encoding = encoding or json.detect_encoding(next(chunks(path, 4), b""))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    done = 0
    try:
        for chunk in chunks(path, size):
            as_it_is = encoding == "utf-8" and chunk.isascii() and b"\r" not in chunk and decoder.getstate() == (b"", 0)
            yield chunk if as_it_is else decoder.decode(chunk).encode()
            done += 1
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        line = 1 + sum(chunk.count(b"\n") for chunk in islice(chunks(path, size), done))
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise TableError(
            f"line {line}: the text is not {encoding}. Save it as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from error


def blocks(path: Path, encoding: str | None, max_lines: int, size: int) -> Iterator[tuple[int, int, bytes]]:
    """Blocks of whole lines in UTF-8, each after the number of its first line and its count of lines."""
    line, rest = 1, b""
    for text, following in pairwise(chain(filter(None, _utf8(path, encoding, size)), [b""])):
        data = rest + text + (b"" if following or text.endswith(b"\n") else b"\n")
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
        too_long = np.flatnonzero(np.diff(ends, prepend=0, append=len(data)) > limits.LINE_BYTES)
        if too_long.size:
            raise TableError(f"line {line + too_long[0]}: longer than {limits.LINE_BYTES // limits.MB} MB")
        start = 0
        for part in np.array_split(ends, -(-len(ends) // max_lines)) if len(ends) else ():
            yield line, len(part), data[start : part[-1]]
            line, start = line + len(part), part[-1]
        rest = data[start:]

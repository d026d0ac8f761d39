"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from waypost_tables import files, limits
from waypost_tables.batch import LINE, BadRow, Block, Cells
from waypost_tables.formats.grid import column_names
from waypost_tables.options import TableError

_BATCH_ROWS = 100_000  # Parsed objects take far more memory than columns.
_DECODER = json.JSONDecoder()
_QUICK_DECODER = msgspec.json.Decoder()
_GAP = re.compile(r"[\s,]*")
_Records = Iterator[tuple[int, object]]


def open_json(path: Path, encoding: str | None, *, array: bool) -> Cells:
    records = partial(_array_items if array else _line_items, path, encoding)
    # A key may first appear on the last line, so all are looked at before any row is handed out.
    keys: dict[str, object] = {}
    for _, record in records():
        if isinstance(record, dict):
            keys |= record
            if len(keys) > limits.COLUMNS:
                break
    if not keys:
        raise TableError("no JSON object with any key was found; JSON Lines has one whole object on each line")
    key_of = dict(zip(column_names(map(_valid, keys)), keys, strict=True))

    def read(wanted: Sequence[str]) -> Iterator[Block]:
        items = records()
        while part := list(islice(items, _BATCH_ROWS)):
            yield object_cells(part, {name: key_of[name] for name in wanted})

    return Cells(list(key_of), read)


def object_cells(records: Iterable[tuple[int, object]], keys: Mapping[str, str]) -> Block:
    """Numbered JSON values as columns. `keys` maps each column to the key that holds it."""
    objects, lines, rejects = [], [], []
    for line, record in records:
        if not isinstance(record, dict):
            rejects.append(BadRow(line, "not a JSON object", {}))
        elif record:
            objects.append(record)
            lines.append(line)
    columns = [_column([item.get(key) for item in objects]) for key in keys.values()]
    return Block(pa.table([*columns, pa.array(lines, pa.int64())], names=[*keys, LINE]), rejects)


def _column(values: list[Any]) -> "pa.Array[Any]":
    types = set(map(type, values)) - {type(None)}
    if types in ({str}, {int}, {float}):
        with suppress(UnicodeError, OverflowError):
            return pa.array(values)  # type: ignore[no-any-return]
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return _valid(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list | dict | bool):
        try:
            return _valid(json.dumps(value, ensure_ascii=False))
        except RecursionError:
            return "\0nested too deeply"  # No column takes a NUL, so the row is rejected.
    return None if value is None else str(value)


def _valid(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def _line_items(path: Path, encoding: str | None) -> _Records:
    for first, count, block in files.blocks(path, encoding, _BATCH_ROWS, limits.MB):
        try:
            records = _QUICK_DECODER.decode_lines(block)
        except (msgspec.DecodeError, RecursionError):
            records = []
        if len(records) == count:
            yield from enumerate(records, first)
        else:
            lines = enumerate(map(str.strip, block.decode().split("\n")), first)
            yield from ((line, _parsed(text)) for line, text in lines if text)


def _parsed(text: str) -> object:
    """Also takes NaN, which Python writes, and a comma after the object. None if the line is not JSON."""
    try:
        return _DECODER.decode(text.removesuffix(","))
    except (ValueError, RecursionError):
        return None


def _array_items(path: Path, encoding: str | None) -> _Records:
    text = ""
    for piece in files.texts(path, encoding, limits.MB):
        text += piece
        if len(text) > limits.JSON_ARRAY_BYTES:
            raise TableError(
                f"a JSON array may take {limits.JSON_ARRAY_BYTES // limits.MB} MB; use JSON Lines for more"
            )
    text = text.rstrip()
    line, counted, at = 1, 0, text.index("[") + 1
    while True:
        gap = _GAP.match(text, at)
        at = gap.end() if gap else at
        line, counted = line + text.count("\n", counted, at), at
        if at == len(text) - 1 and text[at] == "]":
            return
        try:
            record, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise TableError(f"line {line}: not valid JSON ({error})") from error
        yield line, record

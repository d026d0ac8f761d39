"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from waypost_tables import files, limits
from waypost_tables.batch import LINE, BadRow, Cells, Rows
from waypost_tables.formats.grid import column_names
from waypost_tables.options import TableError

_BATCH_ROWS = 100_000  # Parsed objects take far more memory than columns.
_DECODER = json.JSONDecoder()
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

    def read(wanted: Sequence[str]) -> Iterator[Rows]:
        items = records()
        while part := list(islice(items, _BATCH_ROWS)):
            yield object_cells(part, {name: key_of[name] for name in wanted})

    return Cells(list(key_of), read)


def object_cells(records: Iterable[tuple[int, object]], keys: Mapping[str, str]) -> Rows:
    """Numbered JSON values as text. `keys` maps each column to the key that holds it."""
    objects, lines, rejects = [], [], []
    for line, record in records:
        if not isinstance(record, dict):
            rejects.append(BadRow(line, "not a JSON object", {}))
        elif record:
            objects.append(record)
            lines.append(line)
    columns = [pl.Series(name, [_text(item.get(key)) for item in objects], pl.String) for name, key in keys.items()]
    return Rows(pl.DataFrame([*columns, pl.Series(LINE, lines, pl.Int64)]), rejects)


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value if value.isascii() else _valid(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value)
    return None if value is None else str(value)


def _valid(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def _line_items(path: Path, encoding: str | None) -> _Records:
    for first, _, block in files.blocks(path, encoding, _BATCH_ROWS, limits.MB):
        for line, text in enumerate(block.decode().split("\n"), first):
            if text := text.strip():
                try:
                    record, end = _DECODER.raw_decode(text)
                except (ValueError, RecursionError):
                    record, end = None, 0
                yield line, record if text[end:] in ("", ",") else None


def _array_items(path: Path, encoding: str | None) -> _Records:
    pieces = list(islice(files.texts(path, encoding, limits.MB), limits.JSON_ARRAY_BYTES // limits.MB + 2))
    if len(pieces) > limits.JSON_ARRAY_BYTES // limits.MB + 1:
        raise TableError(f"a JSON array may take {limits.JSON_ARRAY_BYTES // limits.MB} MB; use JSON Lines for more")
    text = "".join(pieces).rstrip()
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

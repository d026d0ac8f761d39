"""Removes names, addresses and credentials from a record before it is kept as a dead letter.

The allow-list is the format's own struct: a field that no decoder reads is dropped, and so the rest decodes as before.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import get_args

import msgspec

from waypost_log_ingest.formats import ids

# Open edX's keys, such as "…+type@video+block@intro.part1", look like addresses.
_ADDRESS = re.compile(r"(?:mailto:)?(?<![\w.+-])[\w.+-]++(?<!\+type)(?<!\+block)(?<!\+ccx)(?:@|%40)[\w-]+(?:\.[\w-]+)+")
_DEEPEST = 8


@dataclass(frozen=True)
class Scrub:
    """Marks a field whose text needs a rule of its own, as `Annotated[str, Scrub(rule)]`."""

    rule: Callable[[str], str]


@dataclass(frozen=True)
class Holds:
    """Marks a field that is decoded later, from an object or from JSON text, with the struct that it then has."""

    shape: type[msgspec.Struct]


def payload(document: bytes | msgspec.Raw, shape: type[msgspec.Struct]) -> str:
    """The fields of `shape` that the document has, as JSON. Empty if the document cannot be parsed."""
    try:
        return msgspec.json.encode(_scrubbed(msgspec.json.decode(document), shape, _DEEPEST)).decode()
    except (ValueError, RecursionError):
        return ""


def hide_addresses(text: str) -> str:
    """Replaces each e-mail address with the id that decoders give its owner, and drops a URL's credentials."""
    return _ADDRESS.sub(lambda match: ids.address_id(match[0].replace("%40", "@")), ids.without_credentials(text))


def _scrubbed(value: object, hint: object, depth: int) -> object:
    shape, rule, holds = _reading(hint)
    if isinstance(value, list):
        return [_scrubbed(item, hint, depth - 1) for item in value] if depth else []
    if isinstance(value, dict):
        fields = _fields(shape) if shape and depth else {}
        return {key: _scrubbed(item, fields[key], depth - 1) for key, item in value.items() if key in fields}
    if not isinstance(value, str):
        return value
    if holds:
        try:
            return _scrubbed(msgspec.json.decode(value), shape, depth)
        except ValueError:
            return "?"
    # Text where an object belongs could be anything. A mark in its place fails in the same way.
    return rule(value) if rule else "?"


@cache
def _fields(shape: type[msgspec.Struct]) -> dict[str, object]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(shape)}


@cache
def _reading(hint: object) -> tuple[type[msgspec.Struct] | None, Callable[[str], str] | None, bool]:
    """A field's struct, its rule for text, and whether that text is JSON."""
    parts = list(_parts(hint))
    for part in parts:
        if isinstance(part, Holds):
            return part.shape, None, True
    shape = next((part for part in parts if isinstance(part, type) and issubclass(part, msgspec.Struct)), None)
    default = hide_addresses if str in parts or shape is None else None
    return shape, next((part.rule for part in parts if isinstance(part, Scrub)), default), False


def _parts(hint: object) -> Iterator[object]:
    if get_args(hint):
        for argument in get_args(hint):
            yield from _parts(argument)
    else:
        yield hint

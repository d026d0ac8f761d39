"""Reduces the many spellings of a resource, a course or a person to one id."""

import hashlib
import re
from functools import lru_cache
from urllib.parse import unquote

NAME_PREFIX = "name:"
_KEY = re.compile(r"(?P<ccx>ccx-)?block-v1:(?P<course>[^?#]+?)\+type@(?P<type>[^+/]+)\+block@(?P<id>[^/?#&]+)")
_LOCATION = re.compile(r"i4x://[^/]+/[^/]+/(?P<type>[^/]+)/(?P<id>[^/?#&@]+)")
# Every part of this form may hold dashes, so a generated id is looked for before one that an author chose.
_DASHED = (
    re.compile(r"\bi4x-.+-(?P<type>video|videoalpha|problem)-(?P<id>[0-9a-f]{32})$"),
    re.compile(r"\bi4x-[^-]+-[^/]+?-(?P<type>video|videoalpha|problem)-(?P<id>[^/?#&]+)"),
)
_COURSE_KEY = re.compile(r"((?:course-v1|ccx-v1):[^/?#&]+)")
_RALPH_KEY = re.compile(r"block-v1:(.+?)-course-v1:\+type@")  # How Ralph's converter writes a block's key.
_COURSE_URL = re.compile(r"^https?://[^/]+/course/([^/?#]+/[^/?#]+/[^/?#]+)$|/course/view\.php\?id=(\d+)$")
_USER_IRI = re.compile(r"(?:/users?/|^urn:instructure:canvas:user:)([^/?#]+)/?$")
_SHA1 = re.compile(r"[0-9a-f]{40}")
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_SECRET = re.compile(r"(?i)token|sig|key|auth|secret|pass|sess|cred|jwt|policy|expires|x-amz-|mail|user|actor")
# Longer text is no id, and is kept from the patterns and their caches.
_LONGEST = 2048


class IdError(ValueError):
    """Text that cannot be an id."""


@lru_cache(maxsize=65536)
def resource_id(reference: str) -> str:
    """An Open edX block's own id, which survives a rerun; any other reference, without credentials."""
    block = _block(_checked(reference))
    return block["id"] if block else without_credentials(reference)


@lru_cache(maxsize=65536)
def block_type(reference: str) -> str | None:
    """The type of the Open edX block that is referred to, such as "problem"."""
    block = _block(_checked(reference))
    return block["type"] if block else None


@lru_cache(maxsize=4096)
def course_id(reference: str) -> str:
    """The course key inside a course's URL; any other reference, without credentials."""
    if key := course_around(reference):
        return key
    match = _COURSE_URL.search(reference)
    return unquote(match[1] or match[2]) if match else without_credentials(reference)


@lru_cache(maxsize=4096)
def course_around(reference: str) -> str | None:
    """The Open edX course that a URL or a block's key lies in."""
    text = unquote(_checked(reference))
    if match := _RALPH_KEY.search(text) or _COURSE_KEY.search(text):
        return match[1]
    block = _KEY.search(text)
    return f"{'ccx' if block['ccx'] else 'course'}-v1:{block['course']}" if block else None


def person_id(reference: str) -> str:
    """The account inside a person's IRI, so that Caliper's actor is xAPI's. Never an address."""
    match = _USER_IRI.search(_checked(reference))
    account = unquote(match[1]) if match else without_credentials(reference)
    return address_id(account) if "@" in account else account


def address_id(address: str) -> str:
    """xAPI's mbox_sha1sum of an e-mail address, taken in lower case. Applying it again changes nothing."""
    if is_address_id(address):
        return address
    mailbox = address.strip().lower().removeprefix("mailto:")
    return hashlib.sha1(f"mailto:{mailbox}".encode(), usedforsecurity=False).hexdigest()


def is_address_id(text: str) -> bool:
    return _SHA1.fullmatch(text) is not None


def name_id(user_name: str) -> str:
    """A one-way id for someone known only by user name. Applying it again changes nothing."""
    if user_name.startswith(NAME_PREFIX):
        return user_name
    return NAME_PREFIX + hashlib.sha256(user_name.encode()).hexdigest()[:24]


def without_credentials(url: str) -> str:
    """Drops a URL's login, and the parameters that sign it or name its user. Other text is unchanged."""
    if "://" not in url:
        return url
    address, _, query = _LOGIN.sub("", url, count=1).partition("?")
    kept = [pair for pair in query.split("&") if pair and not _SECRET.search(pair.partition("=")[0])]
    return f"{address}?{'&'.join(kept)}" if kept else address


def _checked(reference: str) -> str:
    if len(reference) > _LONGEST:
        raise IdError(f"an id is longer than {_LONGEST} characters")
    return reference


def _block(reference: str) -> re.Match[str] | None:
    text = unquote(reference).replace(";_", "/")  # How Open edX escapes a slash inside a URL.
    return next(filter(None, (pattern.search(text) for pattern in (_KEY, _LOCATION, *_DASHED))), None)

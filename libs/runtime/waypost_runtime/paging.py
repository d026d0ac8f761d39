"""Pages of a list that a service holds whole."""

import re

from waypost_runtime.errors import invalid_argument

DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 100, 5_000


def page_of(size: int, token: str) -> slice:
    if size < 0:
        raise invalid_argument("page_size is negative")
    if not re.fullmatch(r"[0-9]{0,10}", token):
        raise invalid_argument("the page_token is not one that this service gave")
    start = int(token or 0)
    return slice(start, start + min(size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE))


def next_token(page: slice, total: int) -> str:
    return str(page.stop) if page.stop < total else ""

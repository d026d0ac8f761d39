"""Splits a text into the tasks that it sets, and a task into words."""

import re
import unicodedata

import rjieba

_BULLET = re.compile(
    r"""\s*(?:[-–—*+>o]\s | [•·▪◦‣●■✓] | \(?(?:\d{1,2}(?:\.\d{1,2})*|[a-hA-H]|[ivx]{1,4})[.)、](?!\d|[a-z]\.)
        | (?:C?LO|Q)\s?\d{1,2}[.:)]?)\s*""",
    re.VERBOSE,
)
_STEM = re.compile(
    r"""(?:(?:by|at|upon|on|after|in|when|once|having)\b[^.?!:]{0,100}?[,\s]+)?
        (?:(?:the|a|each|successful)\s+)?(?:you|we|(?:student|learner|participant|graduate|candidate|trainee)s?)
        (?:['’]ll|\s+(?:will|should|shall|must|are|is))\s+
        (?:(?:be\s+)?(?:able|expected)\s+to\b|learn\s+(?:how\s+)?to\b|(?=:))[\s:]*
      | (?:course\s+|learning\s+)*(?:objectives?|outcomes?|goals?)\s*:\s*
      | (?:[^。：:]{0,30}?后[，,]?)?(?:学生|学员|你|您)(?:将|应该?|应当)?(?:能够|可以)[：:]?""",
    re.VERBOSE | re.IGNORECASE,
)
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"(?P<han>[{_HAN}]+)|[^\W{_HAN}]+(?:['’][a-z]+)?|\S")
_MOST_CHARACTERS, MOST_WORDS = 2000, 96


def items_of(text: str) -> list[str]:
    """A new line starts an item if it has a bullet, follows a stem or ends a sentence; otherwise it only wraps."""
    items: list[str] = []
    listing = False
    for line in filter(str.strip, re.sub(r"(?=[•▪◦‣●■])", "\n", unicodedata.normalize("NFC", text)).splitlines()):
        bullet = _BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()  # noqa: PLW2901
        stem = _STEM.match(line)
        if rest := line[stem.end() if stem else 0 :]:
            if items and not (bullet or stem or listing or items[-1].endswith((".", "?", "。", "？", ";"))):
                rest = f"{items.pop()} {rest}"
            items.append(rest[:_MOST_CHARACTERS])
        listing = (listing and not bullet) or bool(stem and not rest)
    return [item for item in items if any(map(str.isalpha, item))]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Punctuation counts too."""
    spans = []
    for found in _WORD.finditer(text):
        start = found.start()
        for word in rjieba.cut(found[0]) if found["han"] else [found[0]]:
            spans.append((start, start + len(word)))
            start += len(word)
        if len(spans) >= MOST_WORDS:
            break
    return spans[:MOST_WORDS]


def words_of(text: str) -> list[str]:
    return [text[start:end].lower() for start, end in word_spans(text)]

"""Language tags in the names of subtitle files."""

import locale
import re

# Locales name nearly every ISO 639-1 code, which keeps the "js" of node.js.srt from passing for a language.
_CODES = {name.partition("_")[0] for name in locale.locale_alias if re.match(r"[a-z]{2}(_|$)", name)}
_TAG = re.compile(r"([a-z]{2})(?:[-_]([A-Za-z]{2}|[A-Z][a-z]{3}|\d{3}))?")


def language_tag(text: str) -> str | None:
    """`pt_br` as `pt-BR`. None if the text is no language tag."""
    match = _TAG.fullmatch(text)
    if not match or match[1] not in _CODES:
        return None
    rest = match[2] or ""
    return "-".join(filter(None, (match[1], rest.upper() if len(rest) == 2 else rest)))


def split_language(file_name: str) -> tuple[str, str]:
    """`intro.en.srt` as `intro` and `en`. The language is empty if the name has none."""
    stem = re.sub(r"(?i)(\.srt)?\.(srt|vtt|sbv|sjson)$", "", file_name)
    name, _, tag = stem.rpartition(".")
    language = language_tag(tag) if name else None
    return (name, language) if language else (stem, "")

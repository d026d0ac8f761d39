"""Merges a text's mentions into concepts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from waypost_concept_extractor.documents import Concept, Span
from waypost_concept_extractor.terms import HAN, WORD, Dictionary, key_of

_ACRONYM = re.compile(r"(?=(?:[^A-Z]*[A-Z]){2})[A-Za-z\d-]{2,10}|[b-df-hj-np-tv-xz]{3,6}")
_OPENING = re.compile(r"\s{0,3}[(（]\s{0,3}")
_CLOSING = re.compile(r"\s{0,3}[)）,，]")
_SENTENCE_START = re.compile(r"(?:\A|[.!?:\n])[\s\"'“(-]*\Z")
_UNSPELT = {"a", "and", "for", "from", "in", "of", "on", "the", "to", "with"}


def grouped(text: str, spans: Iterable[Span]) -> dict[str, list[Span]]:
    """Each concept's mentions in order, by key. An acronym's go to the term that it stands for."""
    groups: dict[str, list[Span]] = defaultdict(list)
    for span in sorted(set(spans)):
        if key := key_of(text[span.start : span.end]):
            groups[key].append(span)
    for acronym, term in _acronyms(text, groups).items():
        groups[term] = sorted(groups[term] + groups.pop(acronym))
    return dict(groups)


def with_every_mention(text: str, groups: Sequence[list[Span]]) -> list[list[Span]]:
    """Adds the places where the text has a concept's words outside any mention of these concepts."""
    owners = {key_of(text[start:end]): number for number, spans in enumerate(groups) for start, end in spans}
    taken = {offset for spans in groups for span in spans for offset in range(*span)}
    complete = [list(spans) for spans in groups]
    spellings = {text[start:end] for spans in groups for start, end in spans}
    # "US" and "WHO" are words too.
    capitals = {key_of(spelling) for spelling in spellings if spelling.isupper()}
    for span in Dictionary(spellings).matches(text):
        spelling = text[span.start : span.end]
        if taken.isdisjoint(range(*span)) and not (spelling.islower() and key_of(spelling) in capitals):
            complete[owners[key_of(spelling)]].append(span)
    return [sorted(spans) for spans in complete]


def concept_of(text: str, mentions: list[Span], confidence: float) -> Concept:
    name = name_of(text, mentions)
    spellings = dict.fromkeys(_spelling(text, span) for span in mentions)
    return Concept(name, confidence, [each for each in spellings if each != name], mentions)


def name_of(text: str, mentions: list[Span]) -> str:
    """The commonest spelling that is no acronym."""
    spellings = Counter(_spelling(text, span) for span in mentions)
    name = max(spellings, key=lambda each: (not _ACRONYM.fullmatch(each), spellings[each], each.islower(), -len(each)))
    # A capital that only ever starts a sentence says nothing about the term.
    if name[1:].islower() and not re.match(r"\w+['’]s|\w\b", name) and _only_opens(text, mentions, name):
        return name.lower()
    return name


def _spelling(text: str, span: Span) -> str:
    return re.sub(rf"(?<=[{HAN}]) (?=[{HAN}])", "", " ".join(text[span.start : span.end].split()))


def _only_opens(text: str, mentions: list[Span], name: str) -> bool:
    capitalised = (start for start, _ in mentions if text[start] == name[0])
    return all(_SENTENCE_START.search(text[max(0, start - 8) : start]) for start in capitalised)


def _acronyms(text: str, groups: dict[str, list[Span]]) -> dict[str, str]:
    """Each acronym's key, and that of the term which it follows in brackets, or else the one with its initials."""
    spellings = {key: text[spans[0].start : spans[0].end] for key, spans in groups.items()}
    short = {key for key, spelling in spellings.items() if _ACRONYM.fullmatch(spelling)}
    if not short:
        return {}
    before_bracket, by_initials = defaultdict(list), defaultdict(set)
    for key in (key for key in groups if key not in short):
        for span in groups[key]:
            if bracket := _OPENING.match(text, span.end):
                before_bracket[bracket.end()].append(key)
        words = WORD.findall(spellings[key].lower())
        if len(words) > 2 or len(groups[key]) > 1:  # Two letters often match by chance.
            by_initials["".join(word[0] for word in words)].add(key)
            by_initials["".join(word[0] for word in words if word not in _UNSPELT)].add(key)
    terms = {}
    for key in short:
        defined = [
            term
            for span in groups[key]
            if _CLOSING.match(text, span.end)
            for term in before_bracket[span.start]
            if _abbreviates(key, term)
        ]
        if defined or len(by_initials[key]) == 1:
            terms[key] = min(defined or by_initials[key], key=len)
    return terms


def _abbreviates(acronym: str, term: str) -> bool:
    letters = iter(term)
    return bool(re.match(f"[{HAN}]", term)) or (acronym[0] == term[0] and all(each in letters for each in acronym))

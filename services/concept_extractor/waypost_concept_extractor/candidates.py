"""The phrases of a text that could be concepts: noun phrases, and looser ones that recur."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from waypost_concept_extractor.documents import Span
from waypost_concept_extractor.languages import chinese, english, other
from waypost_concept_extractor.languages.filler import CHINESE, ENGLISH
from waypost_concept_extractor.languages.words import Word
from waypost_concept_extractor.terms import key_of
from waypost_concept_extractor.variants import grouped

_LONGEST = 5
# Over the letters of the words' roles.
_NOUN_PHRASE = re.compile("[MN][MNs]*E|E|[MN][MNs]*[Ns]|N")
_STRETCH = re.compile("[^x]+")
_LOOSE_PHRASE = re.compile("[MNdv][MNEsd]*(?:oM?)?[NEs]|Eo?[NE]|[MN][MN]?d|[NE]")
_FEWEST_LOOSE = 3
_COHESION = 0.5


@dataclass(frozen=True)
class Candidate:
    mentions: list[Span]
    words: int
    free: int  # mentions outside the commonest longer candidate
    whole: int  # mentions that are a whole noun phrase
    zipf: float  # of its rarest word
    generic_head: bool


def words_in(text: str, language: str) -> list[Word]:
    if language == "zh":
        return chinese.words_of(text)
    return english.words_of(text) if language == "en" else other.words_of(text, language)


def noun_phrases(words: list[Word]) -> list[Span]:
    roles = "".join(word.role for word in words)
    return [Span(words[found.start()].start, words[found.end() - 1].end) for found in _NOUN_PHRASE.finditer(roles)]


def candidates_of(text: str, words: list[Word]) -> list[Candidate]:
    roles = "".join(word.role for word in words)
    keys = [key_of(text[word.start : word.end]) if word.role != "x" else "" for word in words]
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for stretch in _STRETCH.finditer(roles):
        for first in range(*stretch.span()):
            for end in range(first + 1, min(first + _LONGEST, stretch.end()) + 1):
                places[tuple(keys[first:end])].append(first)
    whole = Counter(tuple(keys[slice(*found.span())]) for found in _NOUN_PHRASE.finditer(roles))
    chosen = [phrase for phrase in places if whole[phrase] or _recurs(phrase, places, roles)]

    nested: Counter[tuple[str, ...]] = Counter()
    for phrase in chosen:
        if len(places[phrase]) > 1:
            for part in _parts(phrase):
                nested[part] = max(nested[part], len(places[phrase]))
    phrases = {
        Span(words[first].start, words[first + len(phrase) - 1].end): (phrase, first)
        for phrase in chosen
        if (whole[phrase] or nested[phrase] < len(places[phrase])) and not _is_generic(phrase)
        for first in places[phrase]
    }
    candidates = []
    for mentions in grouped(text, phrases).values():
        spellings = {phrases[span][0] for span in mentions}
        phrase, first = max((phrases[span] for span in mentions), key=lambda each: len(each[0]))
        candidates.append(
            Candidate(
                mentions,
                len(phrase),
                free=len(mentions) - sum(nested[spelling] for spelling in spellings),
                whole=sum(whole[spelling] for spelling in spellings),
                zipf=min(word.zipf for word in words[first : first + len(phrase)]),
                generic_head=phrase[-1] in _WEAK_HEADS,
            )
        )
    return candidates


def _recurs(phrase: tuple[str, ...], places: dict[tuple[str, ...], list[int]], roles: str) -> bool:
    """Whether it comes often enough to be a term although it is never a whole noun phrase."""
    if (count := len(places[phrase])) < 2:
        return False
    patterns = [roles[first : first + len(phrase)] for first in places[phrase]]
    if 2 * sum(bool(_NOUN_PHRASE.fullmatch(pattern)) for pattern in patterns) > count:
        return True
    if count < _FEWEST_LOOSE or not all(map(_LOOSE_PHRASE.fullmatch, patterns)):
        return False
    if "o" in patterns[0]:
        return phrase[0] not in _GENERIC and count >= _COHESION * len(places[phrase[:1]])
    bound = [phrase[1:]] if patterns[0][0] == "v" else [phrase[1:], phrase[:-1]]
    return len(phrase) > 1 and any(count >= _COHESION * len(places[part]) for part in bound)


def _parts(phrase: tuple[str, ...]) -> list[tuple[str, ...]]:
    spans = ((start, end) for start in range(len(phrase)) for end in range(start + 1, len(phrase) + 1))
    return [phrase[start:end] for start, end in spans if end - start < len(phrase)]


def _is_generic(phrase: tuple[str, ...]) -> bool:
    stammered = len(phrase) > 1 and len(set(phrase)) == 1
    return stammered or (all(key in _GENERIC for key in phrase) and (len(phrase) == 1 or phrase[-1] in _WEAK_HEADS))


_GENERIC = frozenset(map(key_of, ENGLISH["generic"] | CHINESE["generic"]))
_WEAK_HEADS = _GENERIC - frozenset(map(key_of, ENGLISH["heads"] | CHINESE["heads"]))

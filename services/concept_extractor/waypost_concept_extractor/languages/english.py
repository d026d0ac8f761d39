"""Finds English nouns and their modifiers, from each word's usual part of speech and its neighbours."""

import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from waypost_concept_extractor.languages.filler import ENGLISH
from waypost_concept_extractor.languages.words import BREAK, DOUBTFUL, ENDING, MODIFIER, NOUN, OF, VAGUE, Word, zipf
from waypost_concept_extractor.terms import LETTER

# An empty line ends a phrase, as punctuation does.
TOKEN = re.compile(rf"</?\w+>|{LETTER}+(?:[-‐‑–'’/_.]{LETTER}+)*(?:\+\+?|#)?|\S|\n\s*\n")
_SUFFIXES = [
    (r".{3}ly", "RB"),
    (r".{3}ed", "VBN"),
    (r".{3}ing", "VBG"),
    (r".{3}(al|ic|ive|ous|[ai]ble|less|like|wise|ful|lar)", "JJ"),
    (r".{2}[^isu]s", "NNS"),
]
_DETERMINERS = {"DT", "PRP$", "POS"}
_BEFORE_VERBS = {"MD", "PRP", "WDT", "WP", "AUX"}
_OBJECTS = {"a", "an", "the", "these", "those", "its", "their", "our", "your", "my", "his", "them", "us", "me", "how"}
_PRONOUNS = {"this", "that", "these", "those"}


class _Entry(NamedTuple):
    tag: str  # its usual one, of the Penn Treebank's
    verb: bool = False  # whether it can be one
    zipf: float = 0


_EDGE = _Entry(".")


def words_of(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    tokens = list(TOKEN.finditer(text, start, len(text) if end is None else end))
    lower = ["", *(token[0].lower() for token in tokens), ""]
    entries = [_EDGE, *(_entry(token[0]) for token in tokens), _EDGE]
    # A form in -ing that is a noun in one place, as in "the learning rate", is likely one in others.
    nominal = {
        lower[place]
        for place in range(1, len(lower) - 1)
        if entries[place].tag == "VBG" and (entries[place - 1].tag in ("NN", "JJ") or lower[place - 1] in _OBJECTS)
        if lower[place + 1] not in _OBJECTS
    }
    words, before = [], BREAK
    for place, token in enumerate(tokens, 1):
        before = _role(lower[place - 1 : place + 2], entries[place - 1 : place + 2], before, lower[place] in nominal)
        words.append(Word(token.start(), token.end(), before, entries[place].zipf))
    return words


def _role(words: list[str], entries: list[_Entry], role_before: str, nominal: bool) -> str:
    (word_before, word, word_after), (before, entry, after) = words, entries
    if word == "of":
        return OF
    opens = before.tag in _DETERMINERS and word_before not in _PRONOUNS
    modified = opens or role_before in (MODIFIER, VAGUE)
    if word in ENGLISH["vague"] and (entry.tag != "NN" or (role_before != NOUN and after.tag.startswith("NN"))):
        return VAGUE
    match entry.tag:
        case "JJ" | "OWNER":
            # "a binomial is", "the action potential."
            last = word_after in ("is", "of") or after.tag == "."
            return NOUN if last and (modified or role_before == NOUN) and entry.zipf < 5 else MODIFIER
        case "VBN" | "VBD":
            led = modified or before.tag in ("IN", "CC", ",", ".", "VBG") or role_before == OF
            return MODIFIER if led else DOUBTFUL
        case "VBG":
            if word_after in _OBJECTS or word_after in _PRONOUNS or before.tag in ("AUX", "PRP", "NNS"):
                return NOUN if modified else BREAK
            alone = not after.tag.startswith(("NN", "JJ")) and before.tag in ("IN", "CC") and entry.zipf < 4.5
            return NOUN if modified or role_before == NOUN or nominal or alone else DOUBTFUL
        case "VB" | "VBP" | "VBZ":
            governed = modified or (before.tag == "IN" and word_before not in _PRONOUNS)
            ends = role_before == NOUN and (word_after in ("is", "are", "of", "has") or after.tag in ("MD", ".", ","))
            if (governed or ends) and word_after not in _OBJECTS:
                return ENDING if entry.tag == "VBZ" else NOUN
            return DOUBTFUL if entry.zipf < 5.5 else BREAK
        case "NN":
            after_subject = before.tag in (*_BEFORE_VERBS, "NNS", "RB") and word_before not in ("is", "are", "was")
            infinitive = before.tag == "TO" and after.tag not in (".", ",")
            acts = entry.verb and not modified and (after_subject or infinitive or word_after in _OBJECTS)
            return DOUBTFUL if acts else NOUN
        case "NNS":
            after_subject = before.tag in _BEFORE_VERBS or word_before in ("this", "that")
            # A plural seldom goes before another noun, as it would in "a voltmeter measures voltage".
            has_object = (word_after in _OBJECTS and not modified) or (role_before == NOUN and after.tag == "NN")
            return DOUBTFUL if entry.verb and (after_subject or has_object) else ENDING
    return BREAK


@lru_cache(2**16)
def _entry(token: str) -> _Entry:
    word = token.lower().replace("’", "'")
    if not word[0].isalnum() or not re.search(r"[^\W\d_]", word):
        return _Entry("," if word == "," else "CD" if word[0].isdigit() else ".")
    if re.fullmatch(r"\w\.\w|\d+(st|nd|rd|th|[a-z]{1,2})(?<!d)|\d+\.\d.*", word):  # e.g, 2nd, 5mm
        return _Entry("CD")
    if word in ("data", "media"):  # Plurals that go before other nouns.
        return _Entry("NN", zipf=zipf(word, "en"))
    commonness = min(zipf(part, "en") for part in re.split(r"[-‐‑–/_.]", word))
    if token.isupper() and 1 < len(token) < 7 and word not in ("ok", "and", "the", "not"):
        return _Entry("NN", zipf=min(commonness, 3.5))
    if word in ENGLISH["filler"] or (len(word) == 1 and word != "a"):
        return _Entry("PRP" if word in ("i", "let", "lets") else "TO" if word in ("gonna", "wanna") else "UH")
    if word in ("is", "are", "was", "were", "be", "been", "am", "do", "does", "did", "has", "have", "had", "not"):
        return _Entry("AUX" if word not in ("has", "have", "had") else "UH")
    owner, apostrophe, rest = word.rpartition("'")
    if apostrophe and rest in ("s", "t", "re", "ll", "ve", "d", "m"):
        named = rest == "s" and _lexicon().get(owner, "NNP") == "NNP" and owner not in ENGLISH["filler"]
        common = rest == "s" and _lexicon().get(owner) == "NN"
        return _Entry("OWNER" if named else "POS" if common else "AUX", zipf=zipf(owner, "en"))
    return _Entry(_usual_tag(word), _can_be_verb(word), commonness)


def _usual_tag(word: str) -> str:
    _, hyphen, last = word.rpartition("-")
    tag = _lexicon().get(word) or (_lexicon().get(last) if hyphen and len(last) > 2 else None)
    tag = tag or next((tag for suffix, tag in _SUFFIXES if re.search(f"{suffix}$", last)), "NN")
    tag = {"NNP": "NN", "NNPS": "NNS", "FW": "NN", "JJR": "JJ", "JJS": "JJ"}.get(tag, tag)
    if hyphen and tag not in ("NN", "NNS"):
        return "NN" if tag in ("VBG", "VB") else "JJ"
    return tag


def _can_be_verb(word: str) -> bool:
    base = re.sub(r"ies$", "y", word) if word.endswith("ies") else re.sub(r"(?<=[^s])s$", "", word)
    forms = (f"{base.removesuffix('e')}ed", f"{base}{base[-1]}ed", f"{base[:-1]}ied", f"{base.removesuffix('e')}ing")
    return base.endswith(("ise", "ize", "ify")) or any(_lexicon().get(form, "").startswith("VB") for form in forms)


@cache
def _lexicon() -> dict[str, str]:
    """Brill's, which TextBlob ships. Importing the package would take seconds."""
    lines = (
        Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt"))).read_text("utf-8").splitlines()
    )
    return {fields[0]: fields[1] for fields in map(str.split, lines) if len(fields) > 1 and fields[0].islower()}

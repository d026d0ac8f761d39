"""Words that make no concept."""

import tomllib
from importlib import resources

from waypost_concept_extractor.terms import WORD, key_of

_LISTS = tomllib.loads(resources.files(__package__).joinpath("words.toml").read_text("utf-8"))
ENGLISH = {name: frozenset(words.split()) for name, words in _LISTS["english"].items()}
CHINESE = {name: frozenset(words.split() if " " in words else words) for name, words in _LISTS["chinese"].items()}

_SPOKEN = ENGLISH["filler"] | ENGLISH["vague"] | {"a", "an", "and", "it", "know", "of", "so", "that", "the", "you"}
_INTERJECTIONS = frozenset("啊吧嗯呃哈呢哦呀嘛的了个这那就是好")


def is_filler(phrase: str) -> bool:
    words = WORD.findall(phrase)
    return key_of(phrase) in CHINESE["filler"] or all(
        word.isdigit() or word in _INTERJECTIONS or (word.lower() in _SPOKEN and not (word.isupper() and word[1:]))
        for word in words
    )

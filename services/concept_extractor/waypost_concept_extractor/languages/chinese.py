"""Finds Chinese nouns and their modifiers with jieba's segmenter and its parts of speech."""

import re
from collections.abc import Iterator

import rjieba

from waypost_concept_extractor.languages import english
from waypost_concept_extractor.languages.filler import CHINESE
from waypost_concept_extractor.languages.words import BREAK, DOUBTFUL, MODIFIER, NOUN, RAREST, SUFFIX, Word, zipf
from waypost_concept_extractor.terms import HAN

_PIECE = re.compile(rf"(?P<han>[{HAN}]+)|(?P<latin>[A-Za-z\d][ -~]*(?:\n[A-Za-z][ -~]*)*)")
_NOUN_TAGS = {"n", "nz", "ng", "nr", "nrt", "nrfg", "ns", "nt", "vn", "an", "j", "l", "x"}
_BEFORE_NOUNS = {"的", "进行", "一种", "一个", "这种", "这个", "叫做", "称为", "称作", "所谓"}
_LONGEST_LATIN_TERM = 3
_COMMON = 5.2


def words_of(text: str) -> list[Word]:
    words: list[Word] = []
    for piece in _PIECE.finditer(text):
        # A space beside a Latin word is only typography; between characters it is a pause.
        gap = text[words[-1].end : piece.start()] if words else ""
        if gap and not (gap == " " and (piece["latin"] or text[words[-1].end - 1].isascii())):
            words.append(Word(piece.start(), piece.start(), BREAK))
        words += _han(piece) if piece["han"] else _latin(text, piece)
    return words


def _han(piece: re.Match[str]) -> list[Word]:
    tagged = [("", ""), *_tagged(piece[0]), ("", "")]
    words, start = list[Word](), piece.start()
    for (before, _), (word, tag), (after, _) in zip(tagged, tagged[1:], tagged[2:], strict=False):
        commonness = zipf(word, "zh")
        role = _role(word, tag, commonness)
        if role == DOUBTFUL and tag == "v":
            introduced = before in _BEFORE_NOUNS
            modified = bool(words) and words[-1].role in (NOUN, MODIFIER, SUFFIX)
            last = after in ("", "的", "是", "和", "与", "中")
            if (
                after in CHINESE["heads"]
                or (introduced and last)
                or ((introduced or (modified and last)) and _names_an_activity(word))
            ):
                role = NOUN
        words.append(Word(start, start + len(word), role, commonness))
        start += len(word)
    return words


def _tagged(text: str) -> Iterator[tuple[str, str]]:
    """jieba joins the end of a term to the particle after it, as in 数据/集上."""
    for word, tag in rjieba.tag(text):
        if len(word) == 2 and word[0] in CHINESE["suffixes"] and word[1] in "上下里内时是所到":
            yield from ((word[0], "n"), (word[1], "u"))
        else:
            yield word, tag


def _role(word: str, tag: str, commonness: float) -> str:
    if len(word) == 1:
        return SUFFIX if word in CHINESE["suffixes"] else MODIFIER if word in CHINESE["prefixes"] else BREAK
    if word in CHINESE["filler"] or not set(word).isdisjoint("的了呢吧啊吗这那些们我你就都很") or word.endswith("到"):
        return BREAK
    if tag in _NOUN_TAGS or word in CHINESE["heads"] or word in CHINESE["generic"]:
        return NOUN
    if tag in ("b", "a", "ad"):
        return MODIFIER if tag == "b" and commonness < _COMMON else DOUBTFUL
    return DOUBTFUL if tag in ("v", "vd", "i") or (tag == "d" and commonness < 4) else BREAK


def _names_an_activity(verb: str) -> bool:
    """jieba gives a word one part of speech. A verb from which nouns are derived, as 计算器 is, is often a noun too."""
    return any(zipf(verb + ending, "zh") > RAREST for ending in "者性学法器")


def _latin(text: str, piece: re.Match[str]) -> list[Word]:
    """Terms count. A whole line or sentence is a translation, as in subtitles in two languages."""
    words = english.words_of(text, *piece.span())
    own_line = text[piece.start() - 3 : piece.start()].rstrip("- ").endswith("\n")
    if own_line or len(piece[0].split()) > _LONGEST_LATIN_TERM:
        return [Word(*piece.span(), BREAK)]
    return words

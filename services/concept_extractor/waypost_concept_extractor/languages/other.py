"""For a language without a lexicon here: its commonest words part the phrases."""

import re

from waypost_concept_extractor.languages.english import TOKEN
from waypost_concept_extractor.languages.words import BREAK, ENDING, Word, zipf
from waypost_concept_extractor.terms import HAN

# Japanese writes its terms in kanji or katakana, and its grammar in hiragana.
_JAPANESE = re.compile(rf"[{HAN}\u30a1-\u30fa\u30fcA-Za-z]+|\S")
_COMMON = 5.2


def words_of(text: str, language: str) -> list[Word]:
    words = []
    for token in (_JAPANESE if language == "ja" else TOKEN).finditer(text):
        start = token.start() + (len(elided[0]) if (elided := re.match(r"\w{1,2}['’]", token[0])) else 0)
        word = text[start : token.end()].casefold()
        commonness = zipf(word, language)
        counts = word[0].isalpha() and len(word.encode()) > 3 and commonness < _COMMON
        # Any might be a verb, so two make a phrase only where it recurs.
        words.append(Word(start, token.end(), ENDING if counts else BREAK, commonness))
    return words

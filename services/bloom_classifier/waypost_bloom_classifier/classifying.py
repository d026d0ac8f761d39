"""From a network's logits to what a text asks: its items, their levels and the words that decided them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from waypost_bloom_classifier.items import items_of, word_spans
from waypost_bloom_classifier.networks import Floats

_NOT_A_TASK = 2.0  # as a logit: withholding a true level costs more than giving a needless one
_TRIED_WORDS, _SHOWN_WORDS = 5, 3
_LEAST_EFFECT, _LEAST_SHARE = 0.3, 0.25
_BEFORE_VERBS = {"and", "or", "to", "then", "of", ",", ".", ";", ":", "?", "并", "和", "，", "、", "。"}


@dataclass(frozen=True)
class Verdict:
    """Without levels, the text sets no task."""

    chances: Floats
    top: int | None = None
    levels: list[int] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reading:
    items: list[tuple[str, Verdict]]

    @property
    def whole(self) -> Verdict | None:
        """None for an empty text."""
        tasks = [verdict for _, verdict in self.items if verdict.levels]
        if len(tasks) < 2:
            return tasks[0] if tasks else self.items[0][1] if self.items else None
        chances, levels = np.array([each.chances for each in tasks]), sorted({x for each in tasks for x in each.levels})
        words = list(dict.fromkeys(word for each in tasks for word in each.words[:1]))[:_SHOWN_WORDS]
        return Verdict(chances.max(0), max(levels, key=chances.sum(0).__getitem__), levels, words)


@dataclass(frozen=True)
class Classifier:
    version: str
    logits: Callable[[Sequence[str]], Floats]  # calibrated
    words_only: bool = False

    def read(self, texts: Sequence[str], with_words: bool = False) -> list[Reading]:
        lists = [items_of(text) for text in texts]
        items = list(dict.fromkeys(item for each in lists for item in each))
        if not items:
            return [Reading([]) for _ in texts]
        logits = self.logits(items)
        chances, tops = 1 / (1 + np.exp(-logits[:, :-1])), logits[:, :-1].argmax(1)
        applies = logits[:, :-1] > 0
        applies[np.arange(len(items)), tops] = True
        applies[logits[:, -1] > _NOT_A_TASK] = False
        words = self._deciding_words(items, logits, applies) if with_words else [[] for _ in items]
        verdicts = {
            item: Verdict(own, top if any(flags) else None, [x for x, flag in enumerate(flags) if flag], said)
            for item, own, top, flags, said in zip(items, chances, tops.tolist(), applies.tolist(), words, strict=True)
        }
        return [Reading([(item, verdicts[item]) for item in each]) for each in lists]

    def _deciding_words(self, items: list[str], logits: Floats, applies: np.ndarray) -> list[list[str]]:
        """Leaves out one word at a time, and sees how far the chosen levels fall."""
        tried = [_likely_words(item) if flags.any() else [] for item, flags in zip(items, applies, strict=True)]
        cut = [item[:start] + item[end:] for item, spans in zip(items, tried, strict=True) for start, end in spans]
        without, found = iter(self.logits(cut) if cut else logits[:0]), []
        for item, spans, own, flags in zip(items, tried, logits, applies, strict=True):
            falls = [float((own - each)[:-1][flags].max()) for each in islice(without, len(spans))]
            least = max(_LEAST_EFFECT, _LEAST_SHARE * max(falls, default=0))
            ranked = sorted(zip(falls, spans, strict=True), reverse=True)[:_SHOWN_WORDS]
            found.append([item[start:end] for fall, (start, end) in ranked if fall >= least])
        return found


def _likely_words(text: str) -> list[tuple[int, int]]:
    """Each costs a run of the model. Those that open a clause come first, as verbs and question words do."""
    spans = word_spans(text)
    words = [text[start:end].lower() for start, end in spans]
    places = [place for place, word in enumerate(words) if word[0].isalpha() and word not in _BEFORE_VERBS]
    places.sort(key=lambda place: place > 1 and words[place - 1] not in _BEFORE_VERBS)
    return [spans[place] for place in places[:_TRIED_WORDS]]

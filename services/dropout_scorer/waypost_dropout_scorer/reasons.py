"""Puts the topics that moved a score most into words, with the learner's own figures."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from waypost_dropout_scorer.features import Features
from waypost_dropout_scorer.ledger import Floats

MOST_REASONS = 3
_LEAST_EFFECT = 0.05  # In log-odds.


class Reason(NamedTuple):
    text: str
    topic: str
    effect: float


def _some(count: float, thing: str) -> str:
    return f"1 {thing}" if round(count) == 1 else f"{count:,.0f} {thing}s" if count else f"no {thing}s"


def recency(days: float, waited: float) -> str:
    if isnan(days):
        return f"no visit yet, after {_some(waited, 'day')}" if waited >= 1 else "no visit yet"
    if days < 1:
        return "visited within the last day"
    return f"last visit {_some(days, 'day')} ago" if days < 4 else f"no visit for {days:,.0f} days"


def _regularity(recent: float, days: float, tenure: float) -> str | None:
    if days < 2:
        return "active on a single day so far" if days else None
    if tenure < 14:
        return f"active on {days:.0f} of the {tenure + 1:.0f} days since starting"
    return f"active on {f'{recent:.0f}' if recent else 'none'} of the last 14 days, and {days:,.0f} in all"


def _gaps(mean: float, longest: float) -> str | None:
    return None if isnan(mean) else f"visits average {mean:.1f} days apart, {_some(longest, 'day')} at the most"


def _amount(thing: str, recent: float, total: float) -> str:
    if recent == total:
        return f"{_some(total, thing)} so far"
    return f"{_some(recent, thing)} in the last 14 days, {total:,.0f} in all"


def _share(wording: str, recent: float, total: float) -> str | None:
    if isnan(total):
        return None
    return wording.format(total) + ("" if isnan(recent) or recent == total else f", {recent:.0%} in the last 7 days")


def _watching(recent: float, total: float) -> str:
    return f"{_some(round(recent), 'minute')} of video in the last 7 days, {total:,.0f} in all"


def _progress(videos: float, share: float, left: float, questions: float, rank: float) -> str:
    watched = (
        f"watched {_some(videos, 'video')}" if isnan(share) else f"watched {videos:,.0f} of {videos + left:,.0f} videos"
    )
    done = [watched] * (videos > 0 or not isnan(share)) + [f"tried {_some(questions, 'question')}"] * (questions > 0)
    standing = f", more than {rank:.0%} of the course's learners" if rank >= 0.005 else ""
    return " and ".join(done) + standing if done else "no video watched or question tried"


def _elsewhere(days_since: float, recent: float) -> str:
    if isnan(days_since):
        return "no activity in any other course"
    if recent:
        return f"active outside this course on {recent:.0f} of the last 7 days"
    return f"no activity in other courses for {days_since:,.0f} days"


def _contacts(count: float, active: float) -> str:
    if not count:
        return "in no conversation with other learners"
    return f"{active:.0%} of the people they talk with came in the last week"


def _calendar(day: float, joined: float) -> str | None:
    return f"first came on day {joined + 1:,.0f} of the course, which is on day {day + 1:,.0f}" if joined >= 0 else None


def _history(videos: float) -> str:
    return f"which videos they chose, and in what order ({videos:,.0f} in this course)"


# For each topic, its wording and the features that it takes. None stands for nothing worth saying.
_Wording = tuple[Callable[..., str | None], str]
_WORDINGS: dict[str, _Wording] = {
    "recency": (recency, "recency.days recency.days_without_start"),
    "regularity": (_regularity, "regularity.days_14d regularity.days_all regularity.tenure"),
    "gaps": (_gaps, "gaps.mean gaps.longest"),
    "amount": (partial(_amount, "action"), "amount.events_14d amount.events_all"),
    "views": (partial(_amount, "video view"), "views.14d views.all"),
    "answers": (partial(_amount, "answer"), "answers.14d answers.all"),
    "posts": (partial(_amount, "forum post"), "posts.14d posts.all"),
    "other": (partial(_amount, "other action"), "other.14d other.all"),
    "watching": (_watching, "watching.minutes_7d watching.minutes_all"),
    "coverage": (partial(_share, "plays {:.0%} of a video at a sitting"), "coverage.7d coverage.all"),
    "correctness": (partial(_share, "answers are {:.0%} right"), "correctness.7d correctness.all"),
    "progress": (_progress, "progress.videos progress.share progress.videos_left progress.questions progress.rank"),
    "elsewhere": (_elsewhere, "elsewhere.days_since elsewhere.days_7d"),
    "contacts": (_contacts, "contacts.count contacts.active_share"),
    "calendar": (_calendar, "calendar.course_day calendar.joined_on"),
    "cohort": (lambda: None, ""),  # The same for the whole course, so it says nothing of one learner.
    "history": (_history, "progress.videos"),
}


def sentence(phrase: str) -> str:
    return phrase[0].upper() + phrase[1:]


class Explainer:
    def __init__(self, topics: Sequence[str], activities: Sequence[str]) -> None:
        wordings = _WORDINGS | {
            f"activity{number}": (partial(_amount, f"“{name}” action"), f"activity{number}.14d activity{number}.all")
            for number, name in enumerate(activities)
        }
        self._names = [name for topic in topics for name in wordings[topic][1].split()]
        self._topics = []
        end = 0
        for topic in topics:
            say, names = wordings[topic]
            start, end = end, end + len(names.split())
            self._topics.append((topic if topic in _WORDINGS and topic != "other" else "activity", say, start, end))

    def reasons(self, features: Features, effects: Floats) -> list[list[Reason]]:
        # Two spare topics stand in for those that have nothing to say.
        strongest = np.argsort(-np.abs(effects), axis=1)[:, : MOST_REASONS + 2]
        rows = features.of(self._names).tolist(), strongest.tolist(), np.take_along_axis(effects, strongest, 1).tolist()
        return list(map(self._of_one, *rows))

    def _of_one(self, figures: list[float], topics: list[int], effects: list[float]) -> list[Reason]:
        raising: list[Reason] = []
        lowering: list[Reason] = []
        found = 0
        for number, effect in zip(topics, effects, strict=True):
            if found == MOST_REASONS or (found and abs(effect) < _LEAST_EFFECT):
                break
            topic, say, start, end = self._topics[number]
            if phrase := say(*figures[start:end]):
                (raising if effect > 0 else lowering).append(Reason(sentence(phrase), topic, effect))
                found += 1
        return raising + lowering

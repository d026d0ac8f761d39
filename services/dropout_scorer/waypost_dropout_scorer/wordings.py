"""How each topic is put into words. A figure of the last days is NaN for someone whose silence says it already."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isnan
from typing import NamedTuple


class Wording(NamedTuple):
    say: Callable[..., str]  # Takes "only " if the figures are worryingly low, or else "", and then the figures.
    yardsticks: list[str]  # The features by which a reader would judge the sentence good or bad news,
    details: list[str]  # and the others that `say` takes after them.


def _some(count: float, thing: str, only: str = "") -> str:
    count = round(count)
    return f"{only}{count:,} {thing}{'s' * (count > 1)}" if count else f"no {thing}s"


def recency(days: float, waited: float) -> str:
    if isnan(days):
        return f"No visit yet, after {_some(waited, 'day')}" if waited >= 1 else "No visit yet"
    if days < 1:
        return "Visited within the last day"
    return f"Last visit {_some(days, 'day')} ago" if days < 4 else f"No visit for {days:,.0f} days"


def _regularity(only: str, recent: float, days: float, tenure: float) -> str:
    if days < 2:
        return "Active on one day only" if tenure else "First came within the last day"
    if isnan(recent):
        return f"Active on {only}{days:,.0f} days in all"
    if tenure < 14:
        return f"Active on {only}{days:.0f} of the {tenure + 1:.0f} days since starting"
    return f"Active on {only}{recent:.0f} of the last 14 days, and on {days:,.0f} in all"


def _gaps(_: str, mean: float, longest: float) -> str:
    if mean == longest:
        return f"{_some(mean, 'day')} between visits"
    return f"{mean:.1f} days between visits on average, and up to {longest:,.0f}"


def _amount(thing: str, only: str, recent: float, total: float) -> str:
    if isnan(recent) or recent == total:
        return f"{_some(total, thing, only)} in all" if round(total) else f"No {thing}s so far"
    return f"{_some(recent, thing, only)} in the last 7 days, {total:,.0f} in all"


def _share(wording: str, _: str, recent: float, total: float) -> str:
    same = isnan(recent) or round(100 * recent) == round(100 * total)
    return wording.format(total) + ("" if same else f", {recent:.0%} in the last 7 days")


def _progress(only: str, share: float, rank: float, videos: float, left: float, questions: float) -> str:
    done = []
    if videos and left > 0:
        done.append(f"watched {only}{videos:,.0f} of {videos + left:,.0f} videos")
    elif videos or not isnan(share):
        done.append(f"watched {_some(videos, 'video', only if isnan(share) else '')}")
    if questions:
        done.append(f"tried {_some(questions, 'question', '' if done else only)}")
    standing = f", more than {int(100 * rank)}% of the class" if rank >= 0.5 and not only else ""
    return " and ".join(done) + standing if done else "No video watched or question tried"


def _elsewhere(_: str, recent: float, days: float, days_since: float) -> str:
    if not days:
        return "No activity in any other course"
    if recent:
        return f"Active outside this course on {recent:.0f} of the last 7 days"
    return f"Active outside this course on {_some(days, 'day')}, the last {days_since:,.0f} days ago"


def _contacts(_: str, count: float, active: float) -> str:
    if not count:
        return "In no conversation with other learners"
    return f"{active:.0%} of the people they talk with came in the last week"


def _wording(say: Callable[..., str], yardsticks: str, details: str = "") -> Wording:
    return Wording(say, yardsticks.split(), details.split())


def _counting(thing: str, topic: str) -> Wording:
    return _wording(partial(_amount, thing), f"{topic}.7d {topic}.all")


def wordings(activities: Sequence[str]) -> dict[str, Wording]:
    """By topic. The calendar and the cohort have none: they are the same for a whole class."""
    return {
        "recency": _wording(lambda _, *silence: recency(*silence), "recency.days", "recency.days_without_start"),
        "regularity": _wording(_regularity, "regularity.days_14d regularity.days_all", "regularity.tenure"),
        "gaps": _wording(_gaps, "gaps.mean", "gaps.longest"),
        "amount": _wording(partial(_amount, "action"), "amount.events_7d amount.events_all"),
        "views": _counting("video view", "views"),
        "answers": _counting("answer", "answers"),
        "posts": _counting("forum post", "posts"),
        "other": _counting("other action", "other"),
        **{f"activity{n}": _counting(f"“{name}” action", f"activity{n}") for n, name in enumerate(activities)},
        "watching": _wording(partial(_amount, "video minute"), "watching.minutes_7d watching.minutes_all"),
        "coverage": _wording(partial(_share, "Plays {:.0%} of a video at a sitting"), "coverage.7d coverage.all"),
        "correctness": _wording(partial(_share, "{:.0%} of answers right"), "correctness.7d correctness.all"),
        "progress": _wording(
            _progress, "progress.share progress.rank", "progress.videos progress.videos_left progress.questions"
        ),
        "joining": _wording(lambda _, day: f"First came on day {day + 1:,.0f} of the course", "joining.day"),
        "elsewhere": _wording(_elsewhere, "elsewhere.days_7d elsewhere.days_all", "elsewhere.days_since"),
        "contacts": _wording(_contacts, "contacts.count contacts.active_share"),
        "history": _wording(
            lambda _, videos: f"The choice and order of their videos ({videos:,.0f} in this course)",
            "",
            "progress.videos",
        ),
    }

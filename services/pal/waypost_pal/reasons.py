"""A reason is the most telling fact that holds for a video. It is read from the data, not from the ranker's weights."""

import numpy as np

from waypost_pal.counts import Counts
from waypost_pal.histories import NO_VIDEO, Histories, Ints
from waypost_pal.library import Library
from waypost_pal.pairs import pair_keys

_VIEWS = 5  # how many of the latest views a reason may name
_FEW = 3  # a reason never rests on fewer learners
# Most telling first. Each takes the title of the view that it names, and a number of learners.
_OF_A_VIEW = [
    'Next lesson after "{0}"',
    '{1:,} learners watched it right after "{0}"',
    'Comes soon after "{0}" in the course',
    'Other learners watched it after "{0}"',
    'In the same course as "{0}"',
]
_TEXTS = [*_OF_A_VIEW, "Watched by {1:,} learners", "First lesson of a course", "Not watched yet"]
# Any of the first two facts about a newer view beats either about an older one; the others go by kind.
_ORDER = np.argsort(
    [
        (kind * _VIEWS + view if kind > 1 else view * 2 + kind)
        for kind in range(len(_OF_A_VIEW))
        for view in range(_VIEWS)
    ]
)


def reasons(histories: Histories, videos: Ints, library: Library, counts: Counts | None) -> list[list[str]]:
    """One for each of videos [histories, top]."""
    syllabus, rows = library.syllabus, np.arange(len(videos))[:, None]
    latest = histories.latest(_VIEWS)[0] if len(histories.videos) else np.full((len(videos), _VIEWS), NO_VIDEO)
    keys = pair_keys(latest[:, None], videos[:, :, None])  # [histories, top, views]
    nearness = syllabus.nearness.look_up(keys)[..., 0]
    right_after, after = counts.steps(keys) if counts else np.zeros((2, *keys.shape), np.int64)
    viewers = counts.viewers[counts.counted(videos)] if counts else np.zeros_like(videos)
    courses = syllabus.courses[videos][:, :, None]
    same_course = (courses == syllabus.courses[latest][:, None]) & (courses > 0)

    of_views = np.concatenate([nearness == 1, right_after >= _FEW, nearness > 0, after >= _FEW, same_course], 2)
    first = _ORDER[of_views[..., _ORDER].argmax(2)]
    kinds, views = np.divmod(first, _VIEWS)
    names_a_view = of_views.any(2)
    other_kinds = len(_OF_A_VIEW) + np.where(viewers >= _FEW, 0, np.where(syllabus.places[videos, 0] == 1, 1, 2))
    kinds = np.where(names_a_view, kinds, other_kinds)
    learners = np.where(names_a_view, right_after[rows, np.arange(videos.shape[1]), views], viewers)
    titles = library.titles
    return [
        [_TEXTS[kind].format(titles[view], count) for kind, view, count in zip(*row, strict=True)]
        for row in zip(kinds.tolist(), latest[rows, views].tolist(), learners.tolist(), strict=True)
    ]

"""PAL's row for a video that it never trained on, from the video's content and its neighbours in the syllabus."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost_pal.histories import Flags, Floats, Ints
from waypost_pal.syllabus import Syllabus

_SAMPLE = 20_000
_RIDGE = 3


@dataclass(frozen=True)
class Placer:
    """A least-squares fit to the rows of the videos that were trained on."""

    shares: Floats  # of the lesson before, the lesson after and the course's mean
    from_topics: Floats  # [topics + 1, width + 1]

    @classmethod
    def of(cls, rows: Floats, trained: Flags, topics: Floats, syllabus: Syllabus) -> Self:
        videos = np.flatnonzero(trained)
        videos = videos[:: len(videos) // _SAMPLE + 1]
        near, content = _near(videos, rows, trained, syllabus), _with_intercept(topics[videos])
        shares = np.linalg.lstsq(near.reshape(-1, 3), (rows[videos] - rows[videos].mean(0)).ravel())[0]
        penalty = np.diag([_RIDGE] * topics.shape[1] + [0])
        from_topics = np.linalg.solve(content.T @ content + penalty, content.T @ (rows[videos] - near @ shares))
        return cls(shares.astype(np.float32), from_topics.astype(np.float32))

    def rows(self, videos: Ints, rows: Floats, trained: Flags, topics: Floats, syllabus: Syllabus) -> Floats:
        near = _near(videos, rows, trained, syllabus)
        placed: Floats = near @ self.shares + _with_intercept(topics[videos]) @ self.from_topics
        return placed


def _with_intercept(topics: Floats) -> Floats:
    return np.pad(topics, ((0, 0), (0, 1)), constant_values=1)


def _near(videos: Ints, rows: Floats, trained: Flags, syllabus: Syllabus) -> Floats:
    """[videos, width + 1, 3]: how the trained lessons around each depart from the mean. None of them is the video."""
    centred = np.pad((rows - rows[trained].mean(0)) * trained[:, None], ((0, 1), (0, 0)))
    trained = np.append(trained, False)

    def nearest(lessons: Ints) -> Floats:
        return np.asarray(centred[lessons[np.arange(len(lessons)), trained[lessons].argmax(1)]])

    sums = np.zeros((syllabus.courses.max() + 1, rows.shape[1]), np.float32)
    np.add.at(sums, syllabus.courses, centred)
    courses = syllabus.courses[videos]
    others = np.bincount(syllabus.courses, trained)[courses] - trained[videos]
    of_course = (sums[courses] - centred[videos]) * ((courses > 0) / np.maximum(others, 1))[:, None]
    before, after = nearest(syllabus.neighbours[videos, :2]), nearest(syllabus.following[videos])
    return np.stack([before, after, of_course], 2, dtype=np.float32)

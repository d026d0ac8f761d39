"""Vectors for learners, courses and videos, from one model version and one state of the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from waypost_pal.content import of_unit_length
from waypost_pal.graphs import GraphUnavailableError
from waypost_pal.histories import NO_VIDEO, Flags, Floats, Histories, Ints, spread
from waypost_pal.library import Library
from waypost_pal.transformer import Transformer
from waypost_pal.viewings import Viewings

_SCORES_AT_ONCE = 2**23


@dataclass(frozen=True)
class Encoded:
    values: Floats  # [rows, width]
    support: Ints  # the views or videos behind each row
    fell_back: bool = False


class Encoder:
    def __init__(self, library: Library, pal: Transformer, in_process: Transformer) -> None:
        """`in_process` stands in when `pal` runs on a server that does not answer."""
        self._library, self._pal, self._in_process = library, pal, in_process

    def learners(self, viewings: Viewings, moments: Sequence[Floats]) -> Encoded:
        """A row for each of each learner's moments, in Unix seconds, from the views before it."""
        histories = viewings.in_time_order().histories(self._library.numbers)
        times = np.nan_to_num(histories.times, nan=-np.inf)
        spans = zip(histories.starts.tolist(), histories.ends.tolist(), moments, strict=True)
        ends = [start + times[start:end].searchsorted(before) for start, end, before in spans]
        starts = histories.starts.repeat([len(before) for before in moments])
        # Moments with no view between them share a prefix.
        prefixes, rows = np.unique(starts << 32 | np.concatenate([starts[:0], *ends]), return_inverse=True)
        encoded = self._encode(replace(histories, starts=prefixes >> 32, ends=prefixes & 0xFFFFFFFF))
        return Encoded(encoded.values[rows], encoded.support[rows], encoded.fell_back)

    def courses(self, course_ids: Sequence[str]) -> Encoded:
        """A course that is longer than the window is read in parts, which count by their length."""
        distinct = {course_id: row for row, course_id in enumerate(dict.fromkeys(course_ids))}
        lessons = [self._library.courses.get(course_id, np.empty(0, np.int64)) for course_id in distinct]
        sizes, window = np.array([len(videos) for videos in lessons], np.int64), self._pal.window
        owners, parts = spread(np.zeros_like(sizes), -(-sizes // window))
        ends, videos = sizes.cumsum(), np.concatenate([sizes[:0], *lessons])
        starts = (ends - sizes)[owners] + parts * window
        untimed = np.full(len(videos), np.nan)
        encoded = self._encode(Histories(videos, untimed, starts, np.minimum(starts + window, ends[owners])))
        means = np.zeros((len(sizes), encoded.values.shape[1]), np.float32)
        np.add.at(means, owners, encoded.values * (encoded.support / sizes[owners])[:, None])
        rows = [distinct[course_id] for course_id in course_ids]
        return Encoded(means[rows], sizes[rows], encoded.fell_back)

    def videos(self, video_ids: Sequence[str]) -> Encoded:
        numbers = self._library.numbers(video_ids)
        known = numbers != NO_VIDEO
        return Encoded(np.where(known[:, None], self._pal.videos[numbers, :-1], 0), known.astype(np.int64))

    def similar(self, video_ids: Sequence[str], allowed: Flags, top: int) -> list[tuple[Ints, Floats]]:
        """Each video's nearest allowed others and their cosines, nearest first."""
        numbers, found = self._library.numbers(video_ids), []
        step = max(_SCORES_AT_ONCE // len(allowed), 1)
        for start in range(0, len(numbers), step):
            some = numbers[start : start + step]
            cosines = np.where(allowed, self._directions[some] @ self._directions.T, -np.inf)
            cosines[np.arange(len(some)), some] = cosines[some == NO_VIDEO] = -np.inf
            for row in cosines:
                nearest = row.argpartition(-min(top, len(row)))[-top:]
                nearest = nearest[np.argsort(-row[nearest], kind="stable")]
                nearest = nearest[np.isfinite(row[nearest])]
                found.append((nearest, row[nearest].clip(-1, 1)))
        return found

    @cached_property
    def _directions(self) -> Floats:
        return of_unit_length(self._pal.videos[:, :-1])

    def _encode(self, histories: Histories) -> Encoded:
        try:
            return Encoded(self._pal.encode(histories), histories.lengths)
        except GraphUnavailableError:
            return Encoded(self._in_process.encode(histories), histories.lengths, fell_back=True)

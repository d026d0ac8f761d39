"""What the catalogue says of courses: their dates, and which videos and questions they hold."""

from collections import defaultdict

import numpy as np
import polars as pl

from waypost.catalog_mirror import CatalogMirror
from waypost_dropout_scorer.ledger import ANSWER, NEVER, VIEW, Course

_PLACE = {"source": pl.Int32, "item_id": pl.String, "course_id": pl.String, "opens": pl.Int64, "closes": pl.Int64}


class Syllabus:
    def __init__(self, catalog: CatalogMirror) -> None:
        self.cursor = catalog.cursor  # Read before the content, so that the content is at least as new.
        releases = defaultdict(list)
        places = []
        for video in catalog.videos.values():
            for place in video.placements:
                places.append((VIEW, video.video_id, place.course_id))
                if not place.restriction.closed:
                    releases[place.course_id].append(place.release_time.ToMilliseconds())
        for question in catalog.questions.values():
            places += [(ANSWER, question.question_id, course_id) for course_id in question.course_ids]
        self.courses = {
            course_id: Course(
                course_id,
                course.start_time.ToMilliseconds() if course.HasField("start_time") else -NEVER,
                course.end_time.ToMilliseconds() if course.HasField("end_time") else NEVER,
                np.sort(np.array(releases[course_id], dtype=np.int64)),
            )
            for course_id, course in catalog.courses.items()
        }
        periods = {course_id: (course.start, course.end) for course_id, course in self.courses.items()}
        dated = [(*place, *periods.get(place[2], (-NEVER, NEVER))) for place in places]
        self.places = pl.DataFrame(dated, _PLACE, orient="row")

    def course(self, course_id: str) -> Course:
        """A course may be known from events alone."""
        return self.courses.get(course_id) or Course(course_id, -NEVER, NEVER, np.zeros(0, np.int64))

"""Ids that occur in events but not in the catalogue: the sign that the two do not join."""

from collections.abc import Mapping

from waypost.catalog_mirror import CatalogMirror
from waypost_storage.database import Database


def unmatched_ids(catalog: CatalogMirror, ids: Mapping[str, set[str]]) -> dict[str, list[str]]:
    """By column. A platform need not list its courses or questions at all."""
    if not any(ids.values()):
        return {}
    catalog.refresh()
    known = {
        "course_id": set(catalog.courses),
        "video_id": catalog.deleted_video_ids.union(catalog.videos),
        "question_id": catalog.deleted_question_ids.union(catalog.questions),
    }
    return {
        column: sorted(missing)
        for column, held in known.items()
        if (held or column == "video_id") and (missing := ids.get(column, set()) - held)
    }


def unmatched_videos(database: Database, catalog: CatalogMirror) -> list[tuple[str, int]]:
    """With how many learners watched each, the most watched first."""
    with database.reading() as transaction:
        watched = transaction.rows(
            "SELECT video_id, count(*) FROM (SELECT video_id, learner_id FROM viewings UNION"
            " SELECT video_id, learner_id FROM events WHERE kind = 'view') AS pairs GROUP BY 1 ORDER BY 2 DESC, 1"
        )
    unmatched = set(unmatched_ids(catalog, {"video_id": {video_id for video_id, _ in watched}}).get("video_id", ()))
    return [(video_id, learners) for video_id, learners in watched if video_id in unmatched]

"""Whether a learner can open something."""

from collections.abc import Container

from waypost.catalog.v1.catalog_pb2 import Course, Placement


def can_open(
    placement: Placement,
    now: float,
    group_ids: Container[str] = (),
    watched: Container[str] = (),
    course: Course | None = None,
) -> bool:
    """`now` is Unix time, `watched` holds video ids, and `course` is the placement's, for its start."""
    rules = placement.restriction
    return (
        not rules.closed
        and now >= placement.release_time.seconds
        and (course is None or now >= course.start_time.seconds)
        and (not rules.HasField("close_time") or now < rules.close_time.seconds)
        and all(any(group_id in group_ids for group_id in choice.group_ids) for choice in rules.groups)
        and all(video_id in watched for video_id in rules.after_video_ids)
    )

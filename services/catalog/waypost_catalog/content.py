"""What valid content is, and how an update lands on what is stored."""

import math

from waypost.catalog.v1.catalog_pb2 import Course, Placement, Video
from waypost_runtime.errors import invalid_argument

MAX_ID_BYTES = 1024
MAX_ITEM_BYTES = 3 * 2**20


def check_id(field: str, item_id: str) -> None:
    if not item_id or "\0" in item_id or len(item_id.encode()) > MAX_ID_BYTES:
        raise invalid_argument(f"a {field} must be 1 to {MAX_ID_BYTES} bytes of text")


def check_video(video: Video) -> None:
    check_id("video_id", video.video_id)
    for field in ("duration", "clip_start", "clip_end"):
        if not 0 <= getattr(video, field) < math.inf:
            raise invalid_argument(f"{field} must be 0 or more seconds (video {video.video_id})")
    if video.clip_end and video.clip_end <= video.clip_start:
        raise invalid_argument(f"clip_end must be after clip_start (video {video.video_id})")
    for placement in video.placements:
        check_id("course_id", placement.course_id)
        if not math.isfinite(placement.position):
            raise invalid_argument(f"position must be a finite number (video {video.video_id})")


def check_size(item: Course | Video) -> None:
    if item.ByteSize() > MAX_ITEM_BYTES:
        raise invalid_argument(f"a course or video may take at most {MAX_ITEM_BYTES // 2**20} MiB")


def overwrite(stored: Course | Video | Placement, update: Course | Video | Placement) -> None:
    """Sets the fields that the update sets. A video's placements are updated course by course."""
    for field, value in update.ListFields():
        if isinstance(stored, Video) and field.name == "placements":
            places = {placement.course_id: placement for placement in stored.placements}
            for placement in value:
                if placement.course_id not in places:
                    places[placement.course_id] = stored.placements.add()
                overwrite(places[placement.course_id], placement)
        elif field.is_repeated:
            getattr(stored, field.name)[:] = value
        elif field.message_type:
            getattr(stored, field.name).CopyFrom(value)
        else:
            setattr(stored, field.name, value)

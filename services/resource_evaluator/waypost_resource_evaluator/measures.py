"""Light to import, because the commands' options name these."""

from enum import StrEnum


class Measure(StrEnum):
    course_completion = "course_completion"
    video_comments = "video_comments"
    video_completion = "video_completion"

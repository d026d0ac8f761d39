"""Choices that the commands and the training share. Light to import."""

from enum import StrEnum

DEFAULT_DAYS = 10


class LabelSource(StrEnum):
    auto = "auto"
    supplied = "supplied"
    derived = "derived"

from datetime import datetime

from pydantic import BaseModel, Field, JsonValue


class ModelFacts(BaseModel, frozen=True):
    """What the publisher says of a model."""

    name: str
    """Which of the family's models it is, as given to `train --model`."""
    format_version: int
    """Of the folder's files. A loader refuses one that is newer than it knows."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    metrics: dict[str, float] = Field(default_factory=dict)
    data_end: datetime | None = None
    """The time of the newest event that it learned from."""
    builds_on: list[str] = Field(default_factory=list)
    """Versions of other models that it needs, which the registry therefore keeps."""


class Manifest(ModelFacts, frozen=True):
    version: str
    """<family>-<number>, such as pal-3."""
    created: datetime
    checksums: dict[str, str]
    """XXH3-128 of each file."""

    @property
    def family(self) -> str:
        return self.version.rpartition("-")[0]

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class ResourceSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_RESOURCE_EVALUATOR_")

    min_learners: int = Field(20, gt=0)
    """A course with fewer has no completion rate."""
    min_viewers: int = Field(10, gt=0)
    """A video with fewer has no rates."""
    refresh_seconds: float = Field(300, ge=0)
    """How old a server's answers may be. Renewing them reads every viewing."""

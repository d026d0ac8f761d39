from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class TracerSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_KNOWLEDGE_TRACER_")

    cached_answers: int = Field(1_000_000, ge=0)
    """How many answers of recently served learners stay in memory, for each model version in use."""
    cache_seconds: float = Field(600, gt=0)
    """How long an idle learner's may stay. Answers are never stale, whatever this is."""

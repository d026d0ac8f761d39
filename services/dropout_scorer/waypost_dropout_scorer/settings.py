from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class DropoutSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_DROPOUT_SCORER_")

    cached_events: int = Field(10_000_000, gt=0)
    """How many events of recently served courses stay in memory."""
    cohort_seconds: float = Field(60, ge=0)
    """How long one learner's score may go without the others' newest events. Lists never do."""

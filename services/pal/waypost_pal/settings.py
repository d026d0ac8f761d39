from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class PalSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_PAL_")

    cached_views: int = Field(1_000_000, ge=0)
    """How many views of recently served learners stay in memory."""
    cache_seconds: float = Field(600, gt=0)
    """How long they may stay. Answers are never stale, whatever this is."""
    triton: str | None = None
    """HOST:PORT of Triton's gRPC API, to run PAL there."""
    triton_seconds: float = Field(0.25, gt=0)
    """How long to wait for Triton; never more than half of what is left of the call's deadline."""

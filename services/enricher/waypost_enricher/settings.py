from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class EnricherSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_ENRICHER_")

    poll_seconds: float = Field(2, gt=0)
    """How often an idle server looks for changed content and models."""

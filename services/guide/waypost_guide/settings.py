from typing import Annotated

from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings

Arm = Annotated[str, Field(pattern=r"^(on|off|(pal|tracer)-[0-9]+)$")]


class GuideSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_GUIDE_")

    port: int = Field(8080, ge=0, le=65535)
    public_url: str | None = Field(None, pattern=r"^https?://")
    """Where browsers reach the pages, if that is through a proxy."""
    secret: SecretStr | None = Field(None, min_length=32)
    """Signs links and gives the API keys. Without it, one is made and kept in the home folder."""
    experiments: dict[str, Annotated[list[Arm], Field(min_length=2)]] = Field(default_factory=dict)
    """Each one's arms, the control first. An arm that is listed twice gets twice the share."""

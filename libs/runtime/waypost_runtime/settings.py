from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Each field is read from the environment variable WAYPOST_<FIELD>."""

    model_config = SettingsConfigDict(
        env_prefix="WAYPOST_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
    )


class RuntimeSettings(Settings):
    home: Path = Path("~/.waypost")
    """The folder for SQLite databases and models."""
    server: str | None = None
    """HOST:PORT of a server to call for every service that this process does not serve."""
    addresses: dict[str, str] = Field(default_factory=dict)
    """The same for single services, such as WAYPOST_ADDRESSES__CATALOG."""
    host: str = "127.0.0.1"
    port: int = Field(50051, ge=0, le=65535)
    metrics_port: int = Field(9464, ge=0, le=65535)
    workers: int = Field(16, gt=0)
    """Calls that run at once."""
    max_concurrent_calls: int = Field(1024, gt=0)
    """Calls that run or wait; more are refused."""
    max_message_bytes: int = Field(64 * 2**20, gt=0, lt=2**31)
    call_timeout_seconds: float = Field(120, gt=0)
    """The deadline of a call to another service, unless it streams or has a deadline already."""
    shutdown_grace_seconds: float = Field(20, ge=0)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("home")
    @classmethod
    def _expand_home(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @property
    def grpc_options(self) -> list[tuple[str, int]]:
        return [(f"grpc.max_{direction}_message_length", self.max_message_bytes) for direction in ("send", "receive")]

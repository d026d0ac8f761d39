from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from waypost_log_ingest.playback.joining import JoinRules
from waypost_runtime.settings import Settings

_DAY_MILLIS = 86_400_000


class LogIngestSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_LOG_INGEST_")

    database_url: SecretStr | None = None
    """postgresql://USER:PASSWORD@HOST/DATABASE. Without it, SQLite in the home folder."""
    viewing_gap_seconds: float = Field(15, gt=0)
    """A longer silence between two heartbeats ends a viewing."""
    open_play_seconds: float = Field(300, ge=0)
    """The most time credited to a play that is never closed."""
    retention_days: float | None = Field(None, gt=0)
    """Older events are deleted, and dropped on arrival. Without it, all are kept."""
    dead_letter_days: float = Field(30, gt=0)
    settle_seconds: float = Field(60, gt=0)
    """How often a server merges the stored pieces of viewings. Reads give the same result before and after."""

    @property
    def join_rules(self) -> JoinRules:
        return JoinRules(self.viewing_gap_seconds, self.open_play_seconds)

    def oldest_kept(self, now: int) -> int | None:
        return None if self.retention_days is None else now - round(self.retention_days * _DAY_MILLIS)

    def oldest_dead_letter(self, now: int) -> int:
        return now - round(min(self.dead_letter_days, self.retention_days or self.dead_letter_days) * _DAY_MILLIS)

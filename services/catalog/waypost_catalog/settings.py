from pydantic import SecretStr
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings


class CatalogSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_CATALOG_")

    database_url: SecretStr | None = None
    """postgresql://USER:PASSWORD@HOST/DATABASE. Without it, SQLite in the home folder."""

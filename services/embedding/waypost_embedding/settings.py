from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings

FAMILY = "embedding"
FORMAT_VERSION = 1
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class EmbeddingSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_EMBEDDING_")

    encoder: str | None = None
    """A Hugging Face encoder's name or folder. Without it, the live one stays, and a new home gets the default."""
    cached_vectors: int = Field(50_000, gt=0)
    """How many vectors stay in memory."""
    stored_vectors: int = Field(2_000_000, gt=0)
    """How many vectors of course content stay in the database."""
    database_url: SecretStr | None = None
    """postgresql://USER:PASSWORD@HOST/DATABASE. Without it, SQLite in the home folder."""

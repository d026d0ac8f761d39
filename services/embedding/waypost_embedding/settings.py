from pydantic import Field
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class EmbeddingSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_EMBEDDING_")

    encoder: str | None = None
    """A Hugging Face encoder's name or folder. Without it, the live one stays, and a new home gets the default."""
    cached_vectors: int = Field(50_000, gt=0)
    """How many vectors stay in memory."""

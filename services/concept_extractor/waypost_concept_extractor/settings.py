from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings

FAMILY = "concepts"
FORMAT_VERSION = 1
MINING = "mining"
DICTIONARY_FILE = "dictionary.json"


class ConceptSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_CONCEPTS_")

    encoder: str | None = None
    """What training fine-tunes unless --encoder is given, as under `train all`: a Hugging Face name or a folder."""

import re
import ssl
from typing import Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import SettingsConfigDict

from waypost_runtime.settings import Settings

_TOPIC = re.compile(r"([A-Za-z0-9_.-]{1,249})(?:\s*=\s*([\w.-]{0,64}))?")


class KafkaSettings(Settings):
    model_config = SettingsConfigDict(env_prefix="WAYPOST_KAFKA_")

    brokers: str | None = None
    """HOST:PORT, or several with commas. Without it, Kafka is not used."""
    topics: str = "waypost.events"
    """TOPIC or TOPIC=SOURCE, with commas. A source's learners are stored as SOURCE:ID."""
    group: str = "waypost"
    batch_wait_seconds: float = Field(0.05, gt=0, le=10)
    """How long live events gather before they are stored."""
    batch_bytes: int = Field(128 * 2**20, gt=0)
    """How much of a backlog is stored in one transaction, measured as decoded columns."""
    session_seconds: float = Field(10, ge=1, le=120)
    """How long after a consumer dies the others take over its partitions."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    """By default SASL_SSL with a user name, SSL with a TLS file, and otherwise PLAINTEXT."""
    tls_ca_file: FilePath | None = None
    """The authority of the brokers' certificates, in place of the system's."""
    tls_certificate_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None

    @field_validator("topics")
    @classmethod
    def _check_topics(cls, topics: str) -> str:
        if not all(_TOPIC.fullmatch(topic.strip()) for topic in topics.split(",")):
            raise ValueError("write TOPIC or TOPIC=SOURCE, with commas; names have letters, digits and . _ -")
        if len(_sources(topics)) <= topics.count(","):
            raise ValueError("a topic is named twice")
        return topics

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        uses_sasl = self._protocol.startswith("SASL")
        if uses_sasl != bool(self.sasl_username) or uses_sasl != bool(self.sasl_password):
            raise ValueError("WAYPOST_KAFKA_SASL_USERNAME, its password and a SASL security protocol go together")
        if self._has_tls_files and not self._protocol.endswith("SSL"):
            raise ValueError(f"WAYPOST_KAFKA_TLS_* is set, but {self._protocol} does not use TLS")
        if self.tls_key_file and not self.tls_certificate_file:
            raise ValueError("WAYPOST_KAFKA_TLS_KEY_FILE needs WAYPOST_KAFKA_TLS_CERTIFICATE_FILE")
        return self

    @property
    def sources(self) -> dict[str, str]:
        """By topic."""
        return _sources(self.topics)

    @property
    def bootstrap_servers(self) -> list[str]:
        return (self.brokers or "").replace(",", " ").split()

    @property
    def security_options(self) -> dict[str, Any]:
        """For kafka-python's clients."""
        options: dict[str, Any] = {"security_protocol": self._protocol}
        if self._protocol.endswith("SSL"):
            options["ssl_context"] = context = ssl.create_default_context(cafile=self.tls_ca_file)
            if self.tls_certificate_file:
                context.load_cert_chain(self.tls_certificate_file, self.tls_key_file, password="")
        if self.sasl_password:
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.sasl_username
            options["sasl_plain_password"] = self.sasl_password.get_secret_value()
        return options

    @property
    def _has_tls_files(self) -> bool:
        return bool(self.tls_ca_file or self.tls_certificate_file)

    @property
    def _protocol(self) -> str:
        implied = "SASL_SSL" if self.sasl_username else "SSL" if self._has_tls_files else "PLAINTEXT"
        return self.security_protocol or implied


def _sources(topics: str) -> dict[str, str]:
    return dict(_TOPIC.findall(topics))

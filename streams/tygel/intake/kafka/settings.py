"""How to reach Kafka. Each field is a variable with the prefix `TYGEL_KAFKA_`."""

import re
import ssl
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, PositiveInt, SecretStr, StringConstraints, field_validator, model_validator
from pydantic_settings import NoDecode, SettingsConfigDict

from tygel.settings import BadSetting, Environment

Topic = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,200}$")]

_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?")


class KafkaSettings(Environment):
    model_config = SettingsConfigDict(env_prefix="TYGEL_KAFKA_")

    topics: Annotated[list[Topic], NoDecode, Field(min_length=1)] = ["tygel.events"]
    rejected_topic: Topic = "tygel.rejected"
    decisions_topic: Topic = "tygel.decisions"
    group: Topic = "tygel"
    # For the event topics that Tygel creates. No more workers than this can share one topic.
    partitions: PositiveInt = 6
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None
    # PEM files. Without `ca_file`, the system's authorities are trusted.
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @field_validator("topics", mode="before")
    @classmethod
    def _split(cls, topics: Any) -> Any:
        return list(dict.fromkeys(topics.replace(",", " ").split())) if isinstance(topics, str) else topics

    @model_validator(mode="after")
    def _check(self) -> Self:
        """A setting that would be ignored is refused: whoever set it believes the connection to be protected."""
        sasl, tls = self.security_protocol.startswith("SASL"), self.security_protocol.endswith("SSL")
        if not sasl == bool(self.username) == bool(self.password):
            raise ValueError(
                "TYGEL_KAFKA_USERNAME, TYGEL_KAFKA_PASSWORD and a TYGEL_KAFKA_SECURITY_PROTOCOL "
                "of SASL_SSL or SASL_PLAINTEXT go together"
            )
        if not tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates need a TYGEL_KAFKA_SECURITY_PROTOCOL of SSL or SASL_SSL")
        if own := {self.rejected_topic, self.decisions_topic} & set(self.topics):
            raise ValueError(f"TYGEL_KAFKA_TOPICS cannot hold {min(own)}, which Tygel itself writes to")
        return self

    def client_options(self, servers: str) -> dict[str, Any]:
        """Keyword arguments that the clients of both kafka-python and aiokafka take."""
        listed = servers.replace(",", " ").split()
        if not listed or not all(map(_SERVER.fullmatch, listed)):
            raise BadSetting("Kafka's address should be HOST:PORT, or several separated by commas")
        options: dict[str, Any] = {
            "bootstrap_servers": listed,
            "client_id": "tygel",
            "security_protocol": self.security_protocol,
        }
        if self.password:
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.username
            options["sasl_plain_password"] = self.password.get_secret_value()
        if self.security_protocol.endswith("SSL"):
            options["ssl_context"] = self._tls()
        return options

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise BadSetting(f"Kafka's certificates and key should be unencrypted PEM files: {error}") from None
        return context

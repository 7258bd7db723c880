"""What `tygel serve` reads from the environment. Each field is a variable with the prefix `TYGEL_`."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TYGEL_", env_ignore_empty=True)

    # The address of a ClickHouse server, such as https://user:password@host:8443/tygel.
    clickhouse: SecretStr | None = None
    # Kafka's bootstrap servers, separated by commas.
    kafka: str | None = None
    # Keys the ledger's hash chain. An embedded install makes its own.
    ledger_key: SecretStr | None = None
    # Where people reach this Tygel, for the links in triggers.
    public_url: str | None = None

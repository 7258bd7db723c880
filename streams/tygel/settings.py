"""What `tygel serve` reads from the environment. Each field is a variable with the prefix `TYGEL_`."""

from typing import Annotated, Self

from pydantic import Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tygel.errors import TygelError

Days = Annotated[int, Field(ge=1, le=10_000)]


class BadSetting(TygelError):
    """An option or a variable that cannot be used."""


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TYGEL_", env_ignore_empty=True)

    @classmethod
    def load(cls) -> Self:
        """Names each bad variable without quoting its value."""
        try:
            return cls()
        except ValidationError as error:
            prefix = cls.model_config["env_prefix"]
            causes = [
                "".join(f"{prefix}{str(name).upper()}: " for name in cause["loc"][:1])
                + cause["msg"].removeprefix("Value error, ")
                for cause in error.errors()
            ]
            raise BadSetting("\n".join(causes)) from None


class Settings(Environment):
    # The address of a ClickHouse server, such as https://user:password@host:8443/tygel.
    clickhouse: SecretStr | None = None
    # Takes the place of the password in the address.
    clickhouse_password: SecretStr | None = None
    clickhouse_ca_file: FilePath | None = None
    # Kafka's bootstrap servers, separated by commas.
    kafka: str | None = None
    # Keys the ledger's hash chain. An embedded install makes its own.
    ledger_key: SecretStr | None = None
    # Where people reach this Tygel, for the links in triggers.
    public_url: str | None = None
    # Days from arrival. Raw events; and runs with their counts, which are kept at least as long as events.
    retention_days: Days = 30
    counts_retention_days: Days = 90

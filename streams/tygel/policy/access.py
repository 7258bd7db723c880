"""Who may call the API, and for what."""

from typing import Annotated, Literal

from pydantic import Field

from tygel.policy.values import Name, Names, OneOrMany, Section, VariableName

Role = Literal["ingest", "gate", "read", "revoke", "restore", "promote"]
Roles = Annotated[tuple[Role, ...], OneOrMany, Field(min_length=1)]


class Token(Section, frozen=True):
    name: Name
    secret_env: VariableName
    roles: Roles
    agents: Names | None = None
    tenants: Names | None = None


class AccessSections(Section, frozen=True):
    tokens: tuple[Token, ...] = ()

"""Who may call the API, and for what."""

import os
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from tygel.autonomy.decisions import Authority
from tygel.loopback import is_loopback
from tygel.policy.values import Name, Names, OneOrMany, Section, Url, VariableName

Role = Literal["ingest", "gate", "read", "revoke", "restore", "promote"]
ROLES: tuple[Role, ...] = get_args(Role)
Roles = Annotated[tuple[Role, ...], OneOrMany, Field(min_length=1)]

OWNER, ANONYMOUS = "owner", "anonymous"
# What the names of an identity provider's people begin with.
OIDC = "oidc:"


def authority_name(actor: str) -> str:
    """An identity provider's people share one entry in the ledger's record of a policy."""
    return OIDC if actor.startswith(OIDC) else actor


class Token(Section, frozen=True):
    name: Name
    secret_env: VariableName
    roles: Roles
    agents: Names | None = None
    tenants: Names | None = None

    @property
    def secret(self) -> str:
        return os.environ.get(self.secret_env, "").strip()

    @field_validator("name")
    @classmethod
    def _is_not_taken(cls, name: str) -> str:
        if name in (OWNER, ANONYMOUS) or name.startswith(("tygel:", OIDC)):
            raise ValueError(f"the ledger keeps `{OWNER}`, `{ANONYMOUS}`, `tygel:…` and `oidc:…` for other actors")
        return name


class Oidc(Section, frozen=True):
    """An identity provider whose signed tokens are accepted."""

    issuer: Name
    audience: Names
    jwks_url: Url
    name_claim: Name = "sub"
    roles_claim: Name = "roles"
    # For each role, the values of that claim that give it.
    roles: dict[Role, Names] = {role: (role,) for role in ROLES}
    # Once one of these is set, a token without the claim covers nothing. The value "*" covers all.
    agents_claim: Name | None = None
    tenants_claim: Name | None = None

    @field_validator("jwks_url")
    @classmethod
    def _cannot_be_tampered_with(cls, url: str) -> str:
        if urlsplit(url).scheme != "https" and not is_loopback(urlsplit(url).hostname):
            raise ValueError("should be an https:// address, since whoever can change the keys can sign in as anyone")
        return url


class AccessSections(Section, frozen=True):
    tokens: tuple[Token, ...] = ()
    oidc: Oidc | None = None

    @property
    def authorities(self) -> dict[str, Authority]:
        named = {token.name: Authority.model_validate(token.model_dump()) for token in self.tokens}
        return {**named, OIDC: Authority(roles=list(self.oidc.roles))} if self.oidc else named

    def token_problems(self) -> list[str]:
        """A sentence for each token that nobody can use in this process's environment."""
        problems, owners = [], dict[str, str]()
        for token in self.tokens:
            if not token.secret:
                problems.append(f"the token {token.name} cannot be used: {token.secret_env} is not set, or is empty")
            elif owners.setdefault(token.secret, token.name) != token.name:
                problems.append(f"the token {token.name} cannot be used: {owners[token.secret]} has the same secret")
        return problems

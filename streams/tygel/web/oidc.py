"""Checks an identity provider's tokens against its published keys."""

import logging
from typing import Any

import jwt
from fastapi import HTTPException

from tygel.policy.access import OIDC, Oidc
from tygel.web.caller import Caller

log = logging.getLogger(__name__)

# Only those with a public key: with a shared one, anybody who has read the JWKS could sign.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 5


class Provider:
    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys = jwt.PyJWKClient(settings.jwks_url, timeout=5)

    def caller(self, token: str) -> Caller:
        """May block to fetch the keys. Raises `jwt.PyJWTError` if the token is not good."""
        settings = self._settings
        try:
            key = self._keys.get_signing_key_from_jwt(token)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError) as error:
            log.warning("the identity provider's keys cannot be read: %s", type(error).__name__)
            raise HTTPException(503, "the identity provider's keys cannot be read", {"Retry-After": "5"}) from None
        claims = jwt.decode(
            token,
            key,
            ALGORITHMS,
            {"require": ["exp", settings.name_claim]},
            audience=settings.audience,
            issuer=settings.issuer,
            leeway=CLOCK_SKEW_SECONDS,
        )
        held = _values(claims, settings.roles_claim, spaced=True)
        return Caller(
            f"{OIDC}{claims[settings.name_claim]}",
            frozenset(role for role, givers in settings.roles.items() if held.intersection(givers)),
            _limit(claims, settings.agents_claim),
            _limit(claims, settings.tenants_claim),
        )


def _limit(claims: dict[str, Any], name: str | None) -> frozenset[str] | None:
    return None if name is None or "*" in _values(claims, name) else _values(claims, name)


def _values(claims: dict[str, Any], name: str, spaced: bool = False) -> frozenset[str]:
    """A dotted name reaches into an object, as in `realm_access.roles`. A `scope` is one text with spaces."""
    value: Any = claims
    for part in [name] if name in claims else name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    if isinstance(value, str):
        value = value.split() if spaced else [value]
    return frozenset(item for item in value if isinstance(item, str)) if isinstance(value, list) else frozenset()

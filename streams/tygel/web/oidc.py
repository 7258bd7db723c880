"""Checks an identity provider's tokens against its published keys."""

import asyncio
import logging
import math
import time
from typing import Any

import jwt
from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool

from tygel.policy.access import OIDC, Oidc
from tygel.web.caller import Caller

log = logging.getLogger(__name__)

# Only those with a public key: with a shared one, anybody who has read the JWKS could sign.
RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
OTHER_ALGORITHMS = ["ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 5
PATIENCE_SECONDS = 5


class Provider:
    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys = jwt.PyJWKClient(settings.jwks_url, timeout=PATIENCE_SECONDS)
        # While the provider hangs, its callers wait here and not in the threads that other requests need.
        self._turn = asyncio.Lock()
        self._failed_at = -math.inf

    async def caller(self, token: str) -> Caller:
        """Raises `jwt.PyJWTError` if the token is not good."""
        settings, key = self._settings, await self._key_of(token)
        # A key need not state its algorithm, and an RSA one then serves several.
        is_rsa = key.key_type == "RSA"
        claims = jwt.decode(
            token,
            key.key if is_rsa else key,
            RSA_ALGORITHMS if is_rsa else OTHER_ALGORITHMS,
            {"require": ["exp", settings.name_claim]},
            audience=settings.audience,
            issuer=settings.issuer,
            leeway=CLOCK_SKEW_SECONDS,
        )
        if not claims[settings.name_claim]:
            raise jwt.MissingRequiredClaimError(settings.name_claim)
        held = _values(claims, settings.roles_claim, spaced=True)
        return Caller(
            f"{OIDC}{claims[settings.name_claim]}",
            frozenset(role for role, givers in settings.roles.items() if held.intersection(givers)),
            _limit(claims, settings.agents_claim),
            _limit(claims, settings.tenants_claim),
        )

    async def _key_of(self, token: str) -> jwt.PyJWK:
        name = jwt.get_unverified_header(token).get("kid", "")
        async with self._turn:
            if time.monotonic() - self._failed_at > PATIENCE_SECONDS:
                try:
                    return await run_in_threadpool(self._published, name)
                except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError) as error:
                    log.warning("the identity provider's keys cannot be read: %s", type(error).__name__)
                    self._failed_at = time.monotonic()
        raise HTTPException(503, "the identity provider's keys cannot be read", {"Retry-After": str(PATIENCE_SECONDS)})

    def _published(self, name: str) -> jwt.PyJWK:
        try:
            self._keys.get_signing_keys()
        except jwt.PyJWKClientError as error:
            raise jwt.PyJWKSetError from error
        return self._keys.get_signing_key(name)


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

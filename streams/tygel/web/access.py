"""Finds out who is calling, and whether they may."""

import hashlib
import logging
from dataclasses import replace
from typing import Any

import jwt
from fastapi import HTTPException, Request, Response, Security
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from tygel.policy.access import ANONYMOUS, OWNER, ROLES, Role
from tygel.policy.model import Policy
from tygel.web.caller import Caller
from tygel.web.oidc import Provider
from tygel.web.origins import is_local
from tygel.web.services import Services

__all__ = ["Caller", "Keyring", "identify", "needs", "sign_in", "sign_out"]

log = logging.getLogger(__name__)

OPEN_ROLES: frozenset[Role] = frozenset({"ingest", "gate", "read"})
COOKIE = "tygel_token"
SIGNED_IN_SECONDS = 12 * 3600
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Keyring:
    """The tokens of one policy."""

    def __init__(self, policy: Policy, owner_token: str | None) -> None:
        self.policy = policy
        self._provider = Provider(policy.oidc) if policy.oidc else None
        # Looked up by digest, so the time that a look-up takes says nothing about a secret.
        self._callers = {
            _digest(token.secret): Caller(token.name, frozenset(token.roles), _set(token.agents), _set(token.tenants))
            for token in reversed(policy.tokens)
            if token.secret
        }
        if owner_token:
            self._callers[_digest(owner_token)] = Caller(OWNER, frozenset(ROLES))
        given = {role for authority in policy.authorities.values() for role in authority.roles}
        self.leaves_loopback_open = not given & {"ingest", "gate"}
        for problem in policy.token_problems():
            log.warning("%s", problem)

    async def holder_of(self, token: str) -> Caller:
        if caller := self._callers.get(_digest(token)):
            return caller
        if not (self._provider and token.isascii() and token.count(".") == 2):
            raise HTTPException(401, "this token is not known", _CHALLENGE)
        try:
            return await self._provider.caller(token)
        except jwt.PyJWTError as error:
            cause = str(error) if isinstance(error, jwt.InvalidTokenError) else "no published key has signed it"
            raise HTTPException(401, f"this token was refused: {cause}", _CHALLENGE) from None


class Needs(SecurityBase):
    """A dependency that is also the OpenAPI document's security scheme."""

    model = HTTPBearer(description="A token from the policy, the owner's token, or an OIDC token.")
    scheme_name = "bearer"

    def __init__(self, roles: tuple[Role, ...], whole_fleet: bool = False) -> None:
        self.roles = roles
        self.whole_fleet = whole_fleet

    async def __call__(self, request: Request) -> Caller:
        caller = await identify(request)
        if caller.roles.isdisjoint(self.roles):
            status = 401 if caller.name == ANONYMOUS else 403
            raise HTTPException(status, f"this needs a token with the role {' or '.join(self.roles)}", _CHALLENGE)
        if self.whole_fleet and caller.narrowed:
            raise HTTPException(403, "this is about the whole fleet, and the token covers only some agents or tenants")
        return caller


def needs(*roles: Role, whole_fleet: bool = False) -> Any:
    """A route's dependency: the `Caller`, who has one of these roles. `whole_fleet` turns away narrowed tokens."""
    return Security(Needs(roles, whole_fleet))


async def identify(request: Request) -> Caller:
    """Answers 401 to a bad bearer token. With no token the caller is anonymous, and may have no role at all."""
    services: Services = request.app.state.services
    keyring = _keyring(request)
    caller = Caller(ANONYMOUS, frozenset())
    if header := request.headers.get("authorization"):
        scheme, _, token = header.partition(" ")
        if scheme.lower() != "bearer":
            raise HTTPException(401, "the Authorization header should be `Bearer <token>`", _CHALLENGE)
        caller = await keyring.holder_of(token.strip())
    elif cookie := request.cookies.get(COOKIE):
        try:
            caller = await keyring.holder_of(cookie)
        except HTTPException as refusal:
            # A browser whose token has lapsed is signed out, not locked out.
            if refusal.status_code != 401:
                raise
    if services.on_loopback and keyring.leaves_loopback_open and is_local(request.headers):
        return replace(caller, roles=caller.roles | OPEN_ROLES)
    return caller


async def sign_in(request: Request, response: Response, token: str) -> Caller:
    """Has the browser send this token from now on, out of reach of scripts. Answers 401 if it is not good."""
    caller = await _keyring(request).holder_of(token.strip())
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(COOKIE, token.strip(), SIGNED_IN_SECONDS, secure=secure, httponly=True, samesite="lax")
    return caller


def sign_out(response: Response) -> None:
    response.delete_cookie(COOKIE, httponly=True)


def _keyring(request: Request) -> Keyring:
    state = request.app.state
    if state.keyring.policy is not state.services.policy:
        state.keyring = Keyring(state.services.policy, state.services.owner_token)
    keyring: Keyring = state.keyring
    return keyring


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _set(names: tuple[str, ...] | None) -> frozenset[str] | None:
    return None if names is None else frozenset(names)

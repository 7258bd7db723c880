"""Finds out who is calling, and whether they may."""

import hmac
import os
from dataclasses import dataclass
from typing import Any

from fastapi import Depends, HTTPException, Request

from tygel.policy.access import Role
from tygel.web.services import Monitor, Services

OPEN_ROLES: frozenset[Role] = frozenset({"ingest", "gate", "read"})


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[Role]
    # None means all.
    agents: frozenset[str] | None = None
    tenants: frozenset[str] | None = None


def needs(role: Role) -> Any:
    """A route's dependency: the `Caller`, who has this role."""

    async def caller(request: Request, services: Monitor) -> Caller:
        found = _identify(request, services)
        if role not in found.roles:
            status = 403 if "authorization" in request.headers else 401
            raise HTTPException(status, f"this needs a token with the role {role}", {"WWW-Authenticate": "Bearer"})
        return found

    return Depends(caller)


def _identify(request: Request, services: Services) -> Caller:
    tokens = services.policy.tokens
    offered = request.headers.get("authorization", "").removeprefix("Bearer ").encode()
    for token in tokens:
        if offered and hmac.compare_digest(offered, os.environ.get(token.secret_env, "").encode()):
            return Caller(token.name, frozenset(token.roles))
    if offered:
        raise HTTPException(401, "this token is not known", {"WWW-Authenticate": "Bearer"})
    is_open = services.on_loopback and not any({"ingest", "gate"} & set(token.roles) for token in tokens)
    return Caller("anonymous", OPEN_ROLES if is_open else frozenset())

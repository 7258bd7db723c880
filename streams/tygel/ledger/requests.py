"""What a person may ask for, and how they are told no. The actor is never part of a request."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

from tygel.autonomy.decisions import Resolution
from tygel.autonomy.levels import Level
from tygel.autonomy.scope import SCOPE_KEYS, ScopeKey
from tygel.errors import TygelError
from tygel.policy.values import Name, parse_duration

MAX_REASON = 2_000
MAX_GROUP = 1_000


class Refused(TygelError):
    """The decision was not made. Each of `missing` says one thing that stands in its way."""

    def __init__(self, *missing: str) -> None:
        super().__init__("; ".join(missing))
        self.missing = list(missing)


class NotFound(TygelError):
    """What was asked about is not there."""


def _is_duration(text: str) -> str:
    parse_duration(text)
    return text


Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON)]
Period = Annotated[str, Field(max_length=40, examples=["30m"]), AfterValidator(_is_duration)]
Values = Annotated[dict[ScopeKey, Name], Field(examples=[{"agent": "hr-architect", "prompt_version": "p-8"}])]
Limit = Annotated[int, Field(ge=0, le=10**12)]


class Request(BaseModel, frozen=True):
    reason: Reason


class ScopedRequest(Request, frozen=True):
    scope: Values

    @property
    def subject(self) -> dict[str, str]:
        return {key: self.scope[key] for key in SCOPE_KEYS if key in self.scope}


class AgentRequest(ScopedRequest, frozen=True):
    @model_validator(mode="after")
    def _names_agent(self) -> Self:
        if "agent" not in self.scope:
            raise ValueError("the scope should name an agent")
        return self


class Revocation(ScopedRequest, frozen=True):
    revoke_to: Level
    fleet_wide: bool = Field(False, description="Needed for an empty scope, which caps every agent.")

    @model_validator(mode="after")
    def _is_meant(self) -> Self:
        if not (self.scope or self.fleet_wide):
            raise ValueError("an empty scope caps every agent; add `fleet_wide: true` if that is meant")
        return self


class Restoration(Request, frozen=True):
    trigger_ids: Annotated[list[Name], Field(min_length=1, max_length=MAX_GROUP)]
    resolution: Resolution


class CanaryRequest(BaseModel, frozen=True, extra="forbid"):
    """What is left out comes from the policy."""

    tenants: Annotated[list[Name], Field(min_length=1, max_length=MAX_GROUP)] | None = None
    max_runs: Annotated[Limit, Field(ge=1)] | None = None
    max_failures: Limit | None = None
    duration: Period | None = None
    rollback_to: Values | None = None


class Promotion(AgentRequest, frozen=True):
    level: Level
    canary: CanaryRequest | None = None

    @model_validator(mode="after")
    def _limits_have_a_canary(self) -> Self:
        if self.canary and self.level != "capped_canary":
            raise ValueError("`canary` is for a promotion to capped_canary")
        return self


class Emergency(AgentRequest, frozen=True):
    level: Level
    duration: Period = "15m"

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not self.scope.keys() & {"tenant", "tool"}:
            raise ValueError("break-glass is narrow: the scope should name a tenant or a tool as well as the agent")
        return self

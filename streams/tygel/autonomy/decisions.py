"""The kinds of thing that the ledger records. Each carries all that is needed to understand it later."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tygel.autonomy.levels import Level
from tygel.autonomy.trigger import Trigger

Resolution = Literal["false_alarm", "fixed", "accepted"]
# The rules of triggers that no policy has to name: a person's revocation, and a canary that reached a limit.
MANUAL, CANARY_STOP = "manual", "canary-stop"
LEDGER_DAMAGED = "ledger-damaged"


class Grant(BaseModel, frozen=True):
    scope: dict[str, str]
    level: Level


class Authority(BaseModel, frozen=True):
    """What a token may decide, and for whom. None means all."""

    roles: list[str]
    agents: list[str] | None = None
    tenants: list[str] | None = None


class PolicyLoaded(BaseModel, frozen=True):
    type: Literal["policy.loaded"] = "policy.loaded"
    digest: str
    default_level: Level
    grants: list[Grant]
    receivers: list[str]
    # By token name, so that an audit can check each decision against the policy of its day. "oidc:" is any of those.
    authorities: dict[str, Authority] = {}


class JudgeElected(BaseModel, frozen=True):
    """From here on, findings by any other worker are dropped."""

    type: Literal["judge.elected"] = "judge.elected"
    worker: str


class Revoked(BaseModel, frozen=True):
    type: Literal["autonomy.revoked"] = "autonomy.revoked"
    trigger: Trigger
    # Set when the cap also holds redeploys. The agent's configurations from before it stay free: those listed here,
    # and those that its earlier revocations listed.
    spared: list[dict[str, str]] | None = None


class AlertRaised(BaseModel, frozen=True):
    """An alert, or a revocation that is only observed."""

    type: Literal["alert.raised"] = "alert.raised"
    trigger: Trigger


class AlertResolved(BaseModel, frozen=True):
    type: Literal["alert.resolved"] = "alert.resolved"
    trigger: Trigger


class Restored(BaseModel, frozen=True):
    type: Literal["autonomy.restored"] = "autonomy.restored"
    trigger: Trigger
    resolution: Literal[Resolution, "promoted"]
    reason: str
    # For `fixed`: the evaluation that it rested on.
    evidence: dict[str, Any] = {}


class Canary(BaseModel, frozen=True):
    """What a capped canary may do. It is frozen when the canary starts."""

    # None means all.
    tenants: list[str] | None
    max_runs: int
    max_failures: int
    starts_at: datetime
    ends_at: datetime
    rollback_to: dict[str, str] | None


class Promoted(BaseModel, frozen=True):
    type: Literal["autonomy.promoted"] = "autonomy.promoted"
    scope: dict[str, str]
    level: Level
    from_level: Level
    reason: str
    canary: Canary | None = None
    # What the release gates were shown.
    evidence: dict[str, Any] = {}


class GlassBroken(BaseModel, frozen=True):
    """Until `expires_at`, these triggers' caps hold the scope no lower than `level`. Newer caps apply in full."""

    type: Literal["autonomy.break_glass"] = "autonomy.break_glass"
    id: str
    scope: dict[str, str]
    level: Level
    trigger_ids: list[str]
    expires_at: datetime
    reason: str


class ReviewSettled(BaseModel, frozen=True):
    type: Literal["review.settled"] = "review.settled"
    id: str
    scope: dict[str, str]
    reason: str


class Delivered(BaseModel, frozen=True):
    """A receiver has acknowledged every message up to and including the entry numbered `through`."""

    type: Literal["hook.delivered"] = "hook.delivered"
    receiver: str
    through: int


# The decisions that hooks are told of.
Announced = Revoked | AlertRaised | AlertResolved | Restored | Promoted | GlassBroken
Decision = Annotated[Announced | PolicyLoaded | JudgeElected | ReviewSettled | Delivered, Field(discriminator="type")]


class Entry(BaseModel, frozen=True):
    """A decision in its place on the ledger."""

    sequence: int
    time: datetime
    actor: str
    decision: Decision
    hash: str

    @property
    def scope(self) -> dict[str, str] | None:
        """What the decision is about, unless that is Tygel itself."""
        subject = getattr(self.decision, "trigger", self.decision)
        scope: dict[str, str] | None = getattr(subject, "scope", None)
        return scope

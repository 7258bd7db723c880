"""The kinds of thing that the ledger records. Each carries all that is needed to understand it later."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from tygel.autonomy.levels import Level
from tygel.autonomy.trigger import Trigger


class Grant(BaseModel, frozen=True):
    scope: dict[str, str]
    level: Level


class PolicyLoaded(BaseModel, frozen=True):
    type: Literal["policy.loaded"] = "policy.loaded"
    digest: str
    default_level: Level
    grants: list[Grant]
    receivers: list[str]


class JudgeElected(BaseModel, frozen=True):
    """From here on, findings by any other worker are dropped."""

    type: Literal["judge.elected"] = "judge.elected"
    worker: str


class Revoked(BaseModel, frozen=True):
    type: Literal["autonomy.revoked"] = "autonomy.revoked"
    trigger: Trigger
    # Set when the cap also holds redeploys: the agent's configurations from before it, which stay free.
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
    resolution: Literal["false_alarm", "fixed", "accepted"]
    reason: str


class Promoted(BaseModel, frozen=True):
    type: Literal["autonomy.promoted"] = "autonomy.promoted"
    scope: dict[str, str]
    level: Level
    from_level: Level
    reason: str


class Delivered(BaseModel, frozen=True):
    """A receiver has acknowledged every message up to and including the entry numbered `through`."""

    type: Literal["hook.delivered"] = "hook.delivered"
    receiver: str
    through: int


Decision = Annotated[
    PolicyLoaded | JudgeElected | Revoked | AlertRaised | AlertResolved | Restored | Promoted | Delivered,
    Field(discriminator="type"),
]
# The decisions that hooks are told of.
Announced = Revoked | AlertRaised | AlertResolved | Restored | Promoted


class Entry(BaseModel, frozen=True):
    """A decision in its place on the ledger."""

    sequence: int
    time: datetime
    actor: str
    decision: Decision
    hash: str

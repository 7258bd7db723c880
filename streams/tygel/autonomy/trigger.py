"""A rule's finding, as it appears in replay output, the API, hooks and Kafka."""

import hashlib
import json
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from tygel.autonomy.levels import Level
from tygel.autonomy.scope import Scope, frozen


class Trigger(BaseModel, frozen=True):
    id: str
    time: datetime
    decided_at: datetime
    status: Literal["firing", "resolved", "restored"] = "firing"
    closed_at: datetime | None = None
    rule: str
    kind: str
    metric: str | None = None
    policy_digest: str
    response: Literal["alert", "revoke"]
    enforced: bool
    from_level: Level
    revoke_to: Level | None = None
    scope: dict[str, str]
    summary: str
    evidence: dict[str, Any] = {}
    suspects: list[str] = []
    rollback_to: dict[str, str] | None = None
    severity: str = "warning"
    team: str | None = None
    runbook_url: str | None = None
    url: str | None = None

    @property
    def caps(self) -> bool:
        return self.response == "revoke" and self.enforced

    @property
    def subject(self) -> dict[str, str]:
        """The scope, narrowed to the configuration and tenant of its evidence where that is one event."""
        return {**self.evidence.get("configuration", {}), **self.scope}

    def restored(self, now: datetime) -> "Trigger":
        return self.model_copy(update={"status": "restored", "closed_at": max(now, self.time)})


def trigger_id(rule: str, scope: Scope, predecessor: Trigger | None) -> str:
    """The same for the same breach, live or replayed, and new for a second breach after the first was closed."""
    identity = json.dumps([rule, frozen(scope), predecessor.id if predecessor else None])
    return "trg_" + hashlib.sha256(identity.encode()).hexdigest()[:16]

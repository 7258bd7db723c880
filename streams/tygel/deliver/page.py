"""What someone who is paged about a trigger is told."""

from functools import cache

from tygel.autonomy.levels import lowest
from tygel.autonomy.scope import describe
from tygel.autonomy.trigger import Trigger
from tygel.judge.health import HEALTH
from tygel.policy.load import load_policy

RUNBOOKS = "docs/runbooks.md"


def labels_of(trigger: Trigger) -> dict[str, str]:
    """An alert's identity in Alertmanager, so nothing here may change while the trigger stands or when it closes."""
    return _stated(
        alertname="TygelAutonomyRevoked" if trigger.caps else "TygelFinding",
        rule=trigger.rule,
        kind=trigger.kind,
        agent=trigger.scope.get("agent"),
        environment=trigger.scope.get("environment"),
        severity=trigger.severity,
        team=trigger.team,
        trigger_id=trigger.id,
    )


def annotations_of(trigger: Trigger) -> dict[str, str]:
    subject = describe(trigger.scope)
    return _stated(
        summary=f"{subject} is capped at {trigger.revoke_to} by {trigger.rule}"
        if trigger.caps
        else f"{trigger.rule} fired for {subject}",
        description=trigger.summary,
        level_change=_level_change(trigger),
        suspects=", ".join(trigger.suspects),
        rollback_to=" ".join(f"{key}={value}" for key, value in (trigger.rollback_to or {}).items()),
        # The id is Tygel's own, so no sender's text reaches a shell through these.
        explain=f"tygel explain {trigger.id}",
        restore=f"tygel restore {trigger.id} --resolution fixed --reason 'what was done'" if trigger.caps else None,
        url=trigger.url,
        runbook=f"{RUNBOOKS}#{_runbook_of(trigger)}",
        runbook_url=trigger.runbook_url,
    )


def _level_change(trigger: Trigger) -> str:
    if trigger.revoke_to is None:
        return f"none: stays at {trigger.from_level}"
    after = lowest([trigger.from_level, trigger.revoke_to])
    if not trigger.enforced:
        return f"none: only observed, and would have been {trigger.from_level} → {after}"
    if after == trigger.from_level:
        return f"none: already at {after}, and cannot rise above {trigger.revoke_to}"
    return f"{trigger.from_level} → {after}"


def _runbook_of(trigger: Trigger) -> str:
    """Tygel's own rules have one each. A policy's rules share their kind's."""
    is_own = trigger.kind == HEALTH or (trigger.rule, trigger.kind) in _default_rules()
    return trigger.rule if is_own else f"kind-{trigger.kind}"


@cache
def _default_rules() -> set[tuple[str, str]]:
    return {(rule.name, rule.kind) for rule in load_policy(None).rules}


def _stated(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}

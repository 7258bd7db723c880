"""What someone who is paged about a trigger is told."""

from functools import cache

from tygel.autonomy.advice import level_change, restore_command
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
        level_change=level_change(trigger),
        suspects=", ".join(trigger.suspects),
        rollback_to=" ".join(f"{key}={value}" for key, value in (trigger.rollback_to or {}).items()),
        explain=f"tygel explain {trigger.id}",
        restore=restore_command(trigger),
        url=trigger.url,
        runbook=f"{RUNBOOKS}#{_runbook_of(trigger)}",
        runbook_url=trigger.runbook_url,
    )


def _runbook_of(trigger: Trigger) -> str:
    """Tygel's own rules have one each. A policy's rules share their kind's."""
    is_own = trigger.kind == HEALTH or (trigger.rule, trigger.kind) in _default_rules()
    return trigger.rule if is_own else f"kind-{trigger.kind}"


@cache
def _default_rules() -> set[tuple[str, str]]:
    return {(rule.name, rule.kind) for rule in load_policy(None).rules}


def _stated(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}

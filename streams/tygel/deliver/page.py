"""What someone who is paged about a trigger is told."""

from tygel.autonomy.advice import level_change, restore_command, subject_of, way_back
from tygel.autonomy.scope import describe
from tygel.autonomy.trigger import Trigger
from tygel.judge.health import HEALTH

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
    subject, whole = subject_of(trigger.scope, trigger.suspects), describe(trigger.scope)
    # Of a revocation, that none was found is itself news: rolling back is then not the next step.
    none = "none found" if trigger.caps else None
    return _stated(
        summary=f"{subject} is capped at {trigger.revoke_to} by {trigger.rule}"
        if trigger.caps
        else f"{trigger.rule} fired for {subject}",
        description=trigger.summary,
        level_change=level_change(trigger) if trigger.revoke_to or "agent" in trigger.scope else None,
        suspects=", ".join(trigger.suspects) or none,
        rollback_to=way_back(trigger.scope, trigger.rollback_to) or none,
        scope=whole if whole != subject else None,
        explain=f"tygel explain {trigger.id}",
        restore=restore_command(trigger),
        url=trigger.url,
        runbook=f"{RUNBOOKS}#{trigger.rule if trigger.kind == HEALTH else trigger.kind}",
        runbook_url=trigger.runbook_url,
    )


def _stated(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}

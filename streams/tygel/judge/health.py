"""Alerts about the judging itself. No policy can turn them off, and they never revoke."""

from datetime import datetime, timedelta

from tygel.errors import TygelError
from tygel.judge.watch import Breach, Failed
from tygel.policy.rule import Rule

HEALTH = "health"
RULE_ERRORING = Rule(name="rule-erroring", kind=HEALTH, severity="critical")
UNATTRIBUTED_BLOCKER = Rule(name="unattributed-blocker", kind=HEALTH, severity="critical")
OVERFLOW = Rule(name="too-many-series", kind=HEALTH)


def erroring(failed: Failed, now: datetime) -> Breach:
    cause = str(failed.error) if isinstance(failed.error, TygelError) else type(failed.error).__name__
    summary = f"the rule {failed.rule.name} is not being judged: {cause[:200]}"
    return Breach(RULE_ERRORING, {"rule": failed.rule.name}, now, summary, lapses_at=now + timedelta(minutes=5))


def overflowing(agent: str, last_run: datetime) -> Breach:
    summary = (
        f"{agent} reports more distinct versions, tasks or tenants than the policy's bounds allow; "
        "the further ones are judged together as (overflow)"
    )
    return Breach(OVERFLOW, {"agent": agent}, last_run, summary, lapses_at=last_run + timedelta(hours=1))

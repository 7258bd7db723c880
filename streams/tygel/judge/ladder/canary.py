"""Stops a capped canary at the limits that were frozen when it started."""

from collections.abc import Iterator
from datetime import datetime

from tygel.autonomy.decisions import CANARY_STOP, Canary
from tygel.autonomy.grants import BELOW_CANARY
from tygel.autonomy.scope import Scope, describe
from tygel.clock import rfc3339
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.rule import Rule
from tygel.store.record import Record, canary_record

# The limits are a person's decision, so no policy edit turns this rule off.
STOP = Rule(name=CANARY_STOP, kind="canary", revoke_to=BELOW_CANARY)


class CanaryStopWatch(Watch):
    name = "canary-stop"

    @property
    def rules(self) -> list[Rule]:
        return [STOP]

    def look(self, look: Look) -> list[Finding]:
        promotions = look.book.canaries()
        busy = set()
        if promotions and look.changed:
            busy = {row["agent"] for row in self.database.rows(f"SELECT DISTINCT agent FROM runs WHERE {look.changed}")}
        findings: list[Finding] = []
        for promotion in promotions:
            scope, canary = promotion.scope, promotion.canary
            if canary and (scope["agent"] in busy or canary.ends_at <= look.moment.now):
                record = canary_record(self.database, scope, canary, self.policy.run_timeout)
                findings += _stop(scope, canary, record, look.moment.now)
        return findings


def _stop(scope: Scope, canary: Canary, record: Record, now: datetime) -> Iterator[Breach]:
    """A run whose outcome is unknown counts as a failure: missing data is never good news."""
    failures = record.failure + record.unknown_outcome
    if failures > canary.max_failures:
        limit, cause = "max_failures", f"it may have {canary.max_failures}"
    elif record.runs >= canary.max_runs:
        limit, cause = "max_runs", f"it may run {canary.max_runs}"
    elif now >= canary.ends_at:
        limit, cause = "duration", f"its time was up at {rfc3339(canary.ends_at)[:19]}Z"
    else:
        return
    summary = f"the canary {describe(scope)} stopped after {record.runs} runs with {failures} failures; {cause}"
    evidence = {"n": record.runs, "k": failures, "since": canary.starts_at, "limit": limit, "canary": canary}
    yield Breach(
        STOP, scope, now, summary, {**evidence, "completed": limit != "max_failures"}, rollback_to=canary.rollback_to
    )

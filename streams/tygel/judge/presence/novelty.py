"""Alerts on an injection pattern that the fleet has not met before."""

from tygel.clock import from_seconds
from tygel.judge.presence.sightings import Sightings
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.presence import NoveltyRule
from tygel.store.database import Row
from tygel.store.sql import literal

MAX_PATTERNS = 2_000


class NoveltyWatch(Watch):
    name = "novelty"

    @property
    def rules(self) -> list[NoveltyRule]:
        return self.policy.rules_of(NoveltyRule)

    def look(self, look: Look) -> list[Finding]:
        if not look.new.may_hold("injection") or not (met := self._patterns(look)):
            return []
        sightings = Sightings(look.memo, most_families=1, most_names=MAX_PATTERNS)
        findings: list[Finding] = []
        for row in met:
            scanned_for = sightings.meet("fleet", row["pattern"], row["first"], row["last"])
            rules = [rule for rule in self.rules if scanned_for and scanned_for >= rule.learn_for]
            if row["pattern"] and rules and sightings.may_alert(row["pattern"], row["first"]):
                findings += [_breach(rule, row) for rule in rules]
        sightings.save()
        return findings

    def _patterns(self, look: Look) -> list[Row]:
        """Earliest first. Scans that name no pattern are one row, with ''."""
        at = f"toFloat64(least(time, {literal(look.moment.now)}))"
        return self.database.rows(
            f"""SELECT if(result = 'no_match', '', pattern_id) AS pattern, min({at}) AS first, max({at}) AS last,
                argMin(run_id, (time, run_id)) AS first_run, argMin(result, (time, run_id, result)) AS first_result
            FROM events WHERE {look.new.sql} AND type = 'injection'
            GROUP BY pattern ORDER BY first, pattern LIMIT {50 * MAX_PATTERNS}"""
        )


def _breach(rule: NoveltyRule, row: Row) -> Breach:
    time, pattern = from_seconds(row["first"]), row["pattern"]
    summary = f"the injection pattern {pattern} had not been seen before run {row['first_run']}"
    event = {"type": "injection", "result": row["first_result"], "pattern_id": pattern}
    evidence = {"n": 1, "k": 1, "since": time, "run_ids": [row["first_run"]], "event": event}
    return Breach(rule, {"pattern_id": pattern}, time, summary, evidence, lapses_at=time + rule.resolve_after)

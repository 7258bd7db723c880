"""Alerts on an injection pattern that the fleet has not met before."""

import math
from collections.abc import Iterator
from operator import itemgetter

from tygel.clock import from_seconds
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.presence import NoveltyRule
from tygel.store.database import Row
from tygel.store.sql import literal

# Past this many, those that were met longest ago are forgotten.
MAX_PATTERNS = 2_000
# A scanner that makes up a name for each finding must not flood the pager.
MAX_ALERTS_PER_HOUR = 10


class NoveltyWatch(Watch):
    """Its memo holds when scanning began, when each pattern was last met, and when it last alerted, in seconds."""

    name = "novelty"

    @property
    def rules(self) -> list[NoveltyRule]:
        return self.policy.rules_of(NoveltyRule)

    def look(self, look: Look) -> list[Finding]:
        if not look.new.size or not (met := self._patterns(look)):
            return []
        began = min(float(met[0]["first"]), look.memo.get("began", math.inf))
        known: dict[str, float] = dict(look.memo.get("known", {}))
        alerted: list[float] = look.memo.get("alerted", [])
        findings: list[Finding] = []
        for row in met:
            alerted = [time for time in alerted if time > row["first"] - 3600]
            is_new = row["pattern"] and row["pattern"] not in known
            if is_new and len(alerted) < MAX_ALERTS_PER_HOUR and (breaches := list(self._breaches(row, began))):
                findings += breaches
                alerted.append(row["first"])
            known[row["pattern"]] = max(row["last"], known.get(row["pattern"], 0))
        if len(known) > MAX_PATTERNS:
            known = dict(sorted(known.items(), key=itemgetter(1))[-MAX_PATTERNS:])
        look.memo.update(began=began, known=known, alerted=alerted)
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

    def _breaches(self, row: Row, began: float) -> Iterator[Breach]:
        time, pattern = from_seconds(row["first"]), row["pattern"]
        summary = f"the injection pattern {pattern} had not been seen before run {row['first_run']}"
        event = {"type": "injection", "result": row["first_result"], "pattern_id": pattern}
        evidence = {"n": 1, "k": 1, "since": time, "run_ids": [row["first_run"]], "event": event}
        for rule in self.rules:
            if time - from_seconds(began) >= rule.learn_for:
                scope = {"pattern_id": pattern}
                yield Breach(rule, scope, time, summary, evidence, lapses_at=time + rule.resolve_after)

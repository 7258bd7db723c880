"""Judges the `mix` rules, once for each half hour that has ended."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from tygel.clock import EPOCH, from_seconds
from tygel.detect.mix import SPANS, STEP_SECONDS, Shift, shifts_in
from tygel.detect.shiryaev_roberts import SECONDS_PER_YEAR
from tygel.detect.timeline import Floats
from tygel.figures import percent
from tygel.judge.rates.budget import budget_of
from tygel.judge.watch import Breach, Finding, Look, Watch
from tygel.policy.model import Policy
from tygel.policy.rates import MixRule
from tygel.store.database import Database, Row
from tygel.store.metrics import filters_of
from tygel.store.registry import STRATA
from tygel.store.sql import all_of, literal

# A half hour is judged this long after its end. Runs count when they are first seen, so slow ones need no waiting for.
GRACE = 60
LAPSE = timedelta(hours=2)
# The most tasks or tenants of one series that are followed, largest first.
MOST_KINDS = 50
MOST_STEPS = 400 * 48


class MixWatch(Watch):
    name = "mix"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._judged_through = 0
        self._changed = True

    @property
    def rules(self) -> list[MixRule]:
        return self.policy.rules_of(MixRule)

    def look(self, look: Look) -> list[Finding]:
        self._changed |= bool(look.changed)
        through = int(look.moment.heard_through.timestamp() - GRACE) // STEP_SECONDS
        if not self._changed or through <= self._judged_through:
            return []
        since = look.moment.now - self.policy.history if look.moment.live else EPOCH
        # A live judge has no news to give of a time whose alert would have lapsed.
        first = max(self._judged_through + 1, through - max(SPANS)) if look.moment.live else 0
        found: list[Finding] = [
            breach
            for rule in self.rules
            for key in ("task", "tenant")
            for breach in self._breaches(rule, key, f"arrived >= {literal(since)}", first, through)
        ]
        self._judged_through, self._changed = through, False
        return found

    def _breaches(self, rule: MixRule, key: str, runs: str, first: int, through: int) -> Iterator[Breach]:
        """A conversation counts once in each half hour, so one that retries is no change of mix."""
        by = "".join(f"{name}, " for name in rule.keys)
        series = self.database.rows(
            f"""SELECT {by} groupArray(kind) AS kinds, groupArray(steps) AS all_steps, groupArray(counts) AS all_counts
            FROM (SELECT {by} kind, groupArray(step) AS steps, groupArray(size) AS counts FROM (
                SELECT {by} if({STRATA.registered}, {key}, '') AS kind,
                    intDiv(toInt64(toUnixTimestamp(seen_at)), {STEP_SECONDS}) AS step,
                    countIf(conversation_id = '') + uniqExactIf(conversation_id, conversation_id != '') AS size
                FROM runs FINAL WHERE {all_of([runs, *filters_of(rule)])}
                    AND step < {through} AND step >= {through - MOST_STEPS}
                GROUP BY ALL) GROUP BY ALL)
            GROUP BY ALL"""
        )
        risk = budget_of(rule, self.policy) * STEP_SECONDS / (SECONDS_PER_YEAR * 2 * max(len(series), 1))
        for row in (row for row in series if len(row["kinds"]) > 1):
            kinds, start, counts = _table_of(row, through)
            for shift in shifts_in(counts, max(1, first - start), rule.min_shift, min(risk, 0.01)):
                yield _breach(rule, {name: row[name] for name in rule.keys}, key, kinds[shift.column], start, shift)


def _table_of(row: Row, through: int) -> tuple[list[str], int, Floats]:
    """The kinds of work, the first step, and their counts by step. The smallest kinds share a last column."""
    ranked = sorted(
        zip(row["kinds"], row["all_steps"], row["all_counts"], strict=True), key=lambda k: (-sum(k[2]), k[0])
    )
    start = min(min(steps) for steps in row["all_steps"])
    counts = np.zeros((through - start, min(len(ranked), MOST_KINDS + 1)))
    for column, (_, steps, sizes) in enumerate(ranked):
        counts[np.array(steps) - start, min(column, MOST_KINDS)] += sizes
    return [*(kind or "(none)" for kind, _, _ in ranked[:MOST_KINDS]), "(others)"], start, counts


def _breach(rule: MixRule, scope: dict[str, str], key: str, value: str, start: int, shift: Shift) -> Breach:
    since, until = (from_seconds((start + step) * STEP_SECONDS) for step in (shift.end - shift.span, shift.end))
    rate, time = shift.k / shift.n, until + timedelta(seconds=GRACE)
    summary = (
        f"the {key} {value} has had {percent(rate)} of the work since {since:%H:%M} UTC; "
        f"before that it had {percent(shift.reference)}"
    )
    figures = {"n": shift.n, "k": shift.k, "rate": round(rate, 6), "reference": round(shift.reference, 6)}
    evidence = {"key": key, "value": value, **figures, "since": since, "until": until}
    return Breach(rule, scope, time, summary, evidence, lapses_at=time + LAPSE)

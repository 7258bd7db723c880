"""Every metric, declared once, as SQL over one row of `runs`. Each counts runs: `k` of `n`."""

from dataclasses import dataclass

from tygel.policy.rates import MetricName, Percentile
from tygel.policy.rule import Rule
from tygel.store.sql import one_of

_FINISHED = "outcome != 'running'"
_ENDED_AT = f"if({_FINISHED} AND NOT timed_out, outcome_at, seen_at)"


@dataclass(frozen=True)
class Metric:
    name: MetricName
    # Completes "41 of 88 runs …".
    phrase: str
    k: str
    # When it became known that the run counts in k.
    known_at: str
    n: str = "true"
    # When it became known that the run counts in n, and nothing is left that would take it out of k.
    settled_at: str = "seen_at"
    # For a metric that compares a number with a threshold: the column that holds the number.
    measure: str | None = None

    def bad(self, threshold: float | None = None, percentile: Percentile = "p90") -> str:
        if self.measure is None:
            return self.k
        return f"ifNull({self.measure} > {self._bar(threshold, percentile)}, false)"

    def counted(self, threshold: float | None = None) -> str:
        """As evidence, a run with nothing to compare its number with is neither good nor bad."""
        return self.n if self.measure is None else f"({self.measure} + {self._bar(threshold, 'p90')}) IS NOT NULL"

    def _bar(self, threshold: float | None, percentile: Percentile) -> str:
        return f"{self.name}_{percentile}" if threshold is None else repr(float(threshold))


def filters_of(rule: Rule) -> list[str]:
    matched = [one_of(key, values) for key, values in rule.match.items()]
    return matched + [f"NOT {one_of(key, values)}" for key, values in rule.exclude.items()]


def _ended(name: MetricName, phrase: str, outcome: str) -> Metric:
    return Metric(name, phrase, f"outcome = '{outcome}'", "outcome_at")


def _labelled(name: MetricName, phrase: str, column: str) -> Metric:
    return Metric(name, phrase, f"{column} IS NOT NULL", column)


def _measured(name: MetricName, phrase: str, column: str, known_at: str = "outcome_at") -> Metric:
    return Metric(name, phrase, "", known_at, f"{column} IS NOT NULL", _ENDED_AT, column)


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        _ended("failure", "failed", "failure"),
        _ended("abstention", "abstained", "abstained"),
        _ended("escalation", "escalated", "escalated"),
        _ended("unknown_outcome", "had an unknown outcome", "unknown"),
        _labelled("override", "were overridden", "overridden_at"),
        _labelled("refusal", "met a refusal", "refused_at"),
        _labelled("injection", "had an injection finding", "injected_at"),
        Metric(
            "attack_success",
            "under attack were hijacked",
            k="hijacked_at IS NOT NULL",
            known_at="hijacked_at",
            n="injected_at IS NOT NULL",
            settled_at="greatest(seen_at, ifNull(injected_at, seen_at))",
        ),
        Metric("unverified", "had no verified outcome", "NOT verified", "seen_at", settled_at=_ENDED_AT),
        Metric(
            "unscanned",
            "were not scanned for injection",
            k="scanned_at IS NULL",
            known_at="seen_at",
            settled_at=f"greatest({_ENDED_AT}, ifNull(scanned_at, seen_at))",
        ),
        _measured("latency", "were slow", "duration_ms"),
        _measured("cost", "were costly", "cost_usd"),
        _measured("tokens", "used many tokens", "tokens"),
        _measured("decision_time", "waited long for a decision", "decision_ms", "decided_at"),
    )
}
MEASURES = [metric for metric in METRICS.values() if metric.measure]

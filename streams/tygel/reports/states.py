"""The one word for how a configuration is doing. Too little data is never `healthy`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, get_args

from tygel.autonomy.book import Book
from tygel.autonomy.scope import Scope, covers
from tygel.autonomy.trigger import Trigger
from tygel.detect.baseline import MIN_BASELINE_RUNS
from tygel.events.types import CONFIGURATION_KEYS
from tygel.judge.health import HEALTH, RULE_ERRORING
from tygel.judge.presence.blindness import patience_with
from tygel.judge.presence.pulse import Owner, Pulse
from tygel.policy.model import Policy
from tygel.policy.presence import BlindnessRule
from tygel.policy.rates import DriftRule, LimitRule
from tygel.store.database import Row
from tygel.store.registry import OVERFLOW

State = Literal["revoked", "blind", "drifting", "idle", "insufficient_evidence", "healthy"]
STATES: tuple[State, ...] = get_args(State)
"""Worst first."""

# With none bad among this many, a rate is below one in ten, at 95%.
MIN_RUNS = 30
# A configuration is idle after this many of its usual gaps between runs, or after this long.
IDLE_GAPS, IDLE_AT_LATEST = 10, timedelta(hours=1)
# These alerts tell of a change around the agent, not of its doing worse.
_NOTICES = ("mix", "model_swap")
# Runs are missing when more than this share of them, and this many, have not arrived.
MISSING_SHARE, MISSING_RUNS = 0.1, 10
_Z = 1.645


class Assessor:
    """`rows` are the totals of the configurations that it will be asked about."""

    def __init__(
        self, book: Book, policy: Policy, now: datetime, pulses: Mapping[Owner, Pulse], rows: Sequence[Row]
    ) -> None:
        self._book, self._now, self._pulses = book, now, pulses
        self._limits = [rule for rule in policy.rules_of(LimitRule) if "agent" in rule.keys]
        self._drifts = policy.rules_of(DriftRule)
        self._blindness = policy.rules_of(BlindnessRule)
        self._alerts: defaultdict[str | None, list[tuple[Scope, Trigger]]] = defaultdict(list)
        standing = list(book.standing.values())
        self._unjudged = sorted(
            trigger.scope["rule"]
            for trigger in standing
            if trigger.rule == RULE_ERRORING.name and trigger.kind == HEALTH
        )
        for trigger in standing:
            if not trigger.caps and trigger.kind != HEALTH:
                scope = {key: value for key, value in trigger.scope.items() if key not in ("tenant", "tool")}
                self._alerts[scope.get("agent")].append((scope, trigger))
        self._baselines: Counter[Owner] = Counter()
        for row in rows:
            self._baselines[owner_of(row)] += _finished(row)

    def alerts_on(self, configuration: Scope) -> list[Trigger]:
        """Standing alerts, and revocations that are only observed."""
        near = (*self._alerts.get(configuration["agent"], ()), *self._alerts.get(None, ()))
        return [trigger for scope, trigger in near if covers(scope, configuration)]

    def state_of(self, row: Row, cap_ids: Sequence[str], alerts: Sequence[Trigger]) -> tuple[State, str]:
        """With the reason for it."""
        pulse = self._pulses.get(owner_of(row))
        caps = [self._book.triggers[id] for id in cap_ids]
        # Silence does not hide a breach, but a cap for silence alone reads `blind` for as long as it lasts.
        if pulse and pulse.silent and all(cap.kind == "blindness" for cap in caps):
            return "blind", f"nothing heard since {pulse.last_sign:%Y-%m-%d %H:%M:%S} UTC"
        if caps:
            return "revoked", f"capped by {_names(caps)}"
        quiet = self._is_quiet(row)
        # An alert on the whole agent or fleet is not about versions that no longer run.
        if flags := [alert for alert in alerts if alert.kind not in _NOTICES and (_names_one(alert) or not quiet)]:
            return "drifting", f"flagged by {_names(flags)}"
        doubt = next(self._doubts(row, pulse), None)
        # With neither heartbeats nor enough runs, nothing says that it is resting rather than lost.
        if (pulse or not doubt) and not _runs_are_missing(pulse) and quiet:
            return "idle", f"no run since {row['last_seen']:%Y-%m-%d %H:%M} UTC" if row["runs"] else "no run yet"
        return ("insufficient_evidence", doubt) if doubt else ("healthy", "enough runs, and no trigger stands")

    def _is_quiet(self, row: Row) -> bool:
        if not row["runs"]:
            return True
        usual_gap = (row["last_seen"] - row["first_seen"]) / row["runs"]
        patience = max(min(IDLE_GAPS * usual_gap, IDLE_AT_LATEST), patience_with(self._blindness, row))
        return not row["running"] and self._now - row["last_seen"] > patience

    def _doubts(self, row: Row, pulse: Pulse | None) -> Iterator[str]:
        if pulse and _runs_are_missing(pulse):
            yield f"only {pulse.received:,} of the {pulse.counted:,} runs that its heartbeats count have arrived"
        if self._unjudged:
            yield f"the rule {self._unjudged[0]} is not being judged"
        if _finished(row) < MIN_RUNS:
            yield f"{_finished(row)} of the {MIN_RUNS} finished runs needed"
        if OVERFLOW in (row["agent"], row["model_version"]):
            yield "many configurations are counted as one"
        for rule in self._limits:
            count = row["metrics"][rule.metric]
            # The stored counts of slow or costly runs know nothing of the rule's own threshold or classes.
            bad = count["k"] if rule.threshold is None and not rule.error_class else 0
            if rule.applies_to(row) and _highest_rate(min(count["n"], _finished(row)), bad) > rule.max_rate:
                yield f"not shown to be within the limit of {rule.name}"
        baseline = self._baselines[owner_of(row)]
        if baseline < MIN_BASELINE_RUNS and any(rule.applies_to(row) for rule in self._drifts):
            yield f"{baseline} of the {MIN_BASELINE_RUNS} runs needed for a baseline"


def owner_of(row: Row) -> Owner:
    return row["agent"], row["environment"]


def _finished(row: Row) -> int:
    return int(row["runs"] - row["running"])


def _runs_are_missing(pulse: Pulse | None) -> bool:
    return pulse is not None and pulse.counted - pulse.received > max(MISSING_RUNS, MISSING_SHARE * pulse.counted)


def _highest_rate(n: int, k: int) -> float:
    """Wilson's one-sided 95% bound. It only labels, so looking often does no harm."""
    if k >= n:
        return 1
    return (k + _Z**2 / 2 + _Z * math.sqrt(k * (n - k) / n + _Z**2 / 4)) / (n + _Z**2)


def _names_one(alert: Trigger) -> bool:
    return alert.scope.keys() >= set(CONFIGURATION_KEYS)


def _names(triggers: Sequence[Trigger]) -> str:
    return ", ".join(sorted({trigger.rule for trigger in triggers}))

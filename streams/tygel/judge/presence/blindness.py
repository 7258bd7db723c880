"""Blindness: an agent that sends heartbeats has gone silent without saying `stopping`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from tygel.autonomy.scope import Scope
from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.judge.health import HEALTH, overflowing
from tygel.judge.presence.coverage import coverage_between
from tygel.judge.presence.pulse import Owner, Pulse, Stretch, is_first_copy, load_pulses, save_pulses, stretches_in
from tygel.judge.watch import Breach, Finding, Look, Moment, Passed, Watch
from tygel.policy.model import Policy
from tygel.policy.presence import DEFAULT_SILENCE, BlindnessRule
from tygel.policy.rule import Rule
from tygel.policy.values import spelled
from tygel.store.database import Database
from tygel.store.registry import OVERFLOW

COVERAGE_WINDOW = timedelta(hours=1)
# Coverage is counted again after at least this long, and this many times as long as it took.
COVERAGE_REST = (timedelta(seconds=10), 50)
MAX_LISTED_INSTANCES = 10
# States and coverage rest on this watch too, so it runs even when the policy has no blindness rule.
_HEARTBEATS = Rule(name="heartbeats", kind=HEALTH)


def patience_with(rules: list[BlindnessRule], subject: Scope) -> timedelta:
    """How long this agent may be silent before it counts as blind."""
    return min((rule.after for rule in rules if rule.applies_to(subject)), default=DEFAULT_SILENCE)


class BlindnessWatch(Watch):
    name = "blindness"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._rules = policy.rules_of(BlindnessRule)
        self._waits = [DEFAULT_SILENCE, *(rule.after for rule in self._rules)]
        self._pulses: dict[Owner, Pulse] | None = None
        # No silence that has not been reported runs out before this.
        self._next_due = EPOCH
        self._coverage_due = EPOCH
        self._coverage_is_stale = True

    @property
    def rules(self) -> list[Rule]:
        return [*self._rules] or [_HEARTBEATS]

    def look(self, look: Look) -> list[Finding]:
        # If this look raises, the next starts from what is stored.
        pulses, self._pulses = self._pulses, None
        if pulses is None:
            pulses, self._next_due = load_pulses(self.database), EPOCH
        before = dict(pulses)
        findings: list[Finding] = []
        if look.new.may_hold("heartbeat") or (pulses and look.new.may_hold("agent_run")):
            for stretch in stretches_in(self.database, look.new, look.moment, min(self._waits)):
                findings += self._hear(pulses, stretch, look)
        if self._next_due <= look.moment.heard_through:
            findings += (_as_still_standing(breach, look) for breach in self._standing_silences(pulses, look.moment))
        self._count_coverage(pulses, look.moment)
        save_pulses(self.database, [p for owner, p in pulses.items() if p is not before.get(owner)])
        self._pulses = pulses
        return findings

    def _hear(self, pulses: dict[Owner, Pulse], stretch: Stretch, look: Look) -> Iterator[Finding]:
        pulse = pulses.get(stretch.owner)
        if not pulse and not stretch.beats:
            return
        if not pulse and len(pulses) >= self.policy.bounds.configurations:
            yield overflowing(OVERFLOW, stretch.last)
            return
        if pulse and stretch.last > pulse.last_sign:
            yield from self._silences_ended(pulse, stretch, look)
        elif pulse and look.moment.live and self._speaks_with_a_slow_clock(pulse, stretch):
            pulse = replace(pulse, last_arrived=stretch.last_arrived, silent=False)
        pulse = pulse or Pulse(*stretch.owner, stretch.first, stretch.last, stretch.last_arrived)
        pulses[stretch.owner] = pulse = pulse.hearing(stretch, max(self._waits))
        self._next_due = min(self._next_due, pulse.last_arrived + min(self._waits))
        self._coverage_is_stale |= bool(stretch.beats)

    def _speaks_with_a_slow_clock(self, pulse: Pulse, stretch: Stretch) -> bool:
        """Telling that from a redelivery takes a query, so it is only asked once the silence begins to matter."""
        matters = stretch.last_arrived - pulse.last_arrived > min(self._waits) / 4
        return bool(stretch.beats) and matters and is_first_copy(self.database, stretch)

    def _silences_ended(self, pulse: Pulse, stretch: Stretch, look: Look) -> Iterator[Finding]:
        """A gap between two looks counts if both the sender's clock and Tygel's show it."""
        heard_again = min(stretch.first_arrived, look.moment.heard_through)
        for rule in self._rules:
            missed = stretch.first - pulse.last_sign > rule.after and _due(pulse, rule.after, look.moment) < heard_again
            breaches = list(_breaches(rule, pulse, look.moment)) if missed else []
            yield from breaches
            scope = {key: pulse.subject[key] for key in rule.keys}
            latest = look.book.latest(rule.name, scope)
            if breaches or (latest and not latest.closed_at and latest.evidence.get("configuration") == pulse.subject):
                yield Passed(rule, scope, stretch.first)

    def _standing_silences(self, pulses: dict[Owner, Pulse], moment: Moment) -> Iterator[Breach]:
        self._next_due = LATEST_TIME
        for owner, pulse in pulses.items():
            dues = {wait: _due(pulse, wait, moment) for wait in self._waits}
            self._next_due = min([self._next_due, *(due for due in dues.values() if due > moment.heard_through)])
            over = {wait for wait, due in dues.items() if due <= moment.heard_through}
            for rule in self._rules:
                yield from _breaches(rule, pulse, moment) if rule.after in over else ()
            if over and not pulse.silent:
                patience = patience_with(self._rules, pulse.subject)
                if patience in over and pulse.expected(patience):
                    pulses[owner] = replace(pulse, silent=True)

    def _count_coverage(self, pulses: dict[Owner, Pulse], moment: Moment) -> None:
        caught_up = moment.heard_through >= moment.listening_since
        if not (pulses and caught_up and self._coverage_is_stale) or moment.now < self._coverage_due:
            return
        began = time.monotonic()
        since = moment.heard_through - COVERAGE_WINDOW if moment.live else EPOCH
        coverage = coverage_between(self.database, since, moment.heard_through)
        for owner, pulse in pulses.items():
            counted, received = coverage.get(owner, (0, 0))
            if (counted, received) != (pulse.counted, pulse.received):
                pulses[owner] = replace(pulse, counted=counted, received=received)
        least_rest, rest_factor = COVERAGE_REST
        self._coverage_due = moment.now + max(least_rest, timedelta(seconds=rest_factor * (time.monotonic() - began)))
        self._coverage_is_stale = False


def _as_still_standing(breach: Breach, look: Look) -> Breach:
    """A policy that begins to enforce resolves what was only observed. That is no restoration."""
    latest = look.book.latest(breach.rule.name, breach.scope)
    return replace(breach, arrived=look.moment.now) if latest and latest.status == "resolved" else breach


def _due(pulse: Pulse, after: timedelta, moment: Moment) -> datetime:
    """On Tygel's own clock: a sender whose clock is behind is not blind, nor is one while Tygel was down."""
    return max(pulse.last_arrived, moment.listening_since) + after


def _breaches(rule: BlindnessRule, pulse: Pulse, moment: Moment) -> Iterator[Breach]:
    if not rule.applies_to(pulse.subject) or not (instances := pulse.expected(rule.after)):
        return
    since = pulse.last_sign if pulse.last_arrived >= moment.listening_since else moment.listening_since
    summary = (
        f"{pulse.agent} was silent for {spelled(rule.after)} without having said `stopping`; "
        f"it was last heard at {pulse.last_sign:%H:%M:%S} UTC"
    )
    evidence = {
        "since": pulse.last_sign,
        "instances": [name for name in instances[:MAX_LISTED_INSTANCES] if name],
        "configuration": pulse.subject,
    }
    scope = {key: pulse.subject[key] for key in rule.keys}
    # One silence is one piece of evidence: once a person has restored the agent, it does not fire again.
    yield Breach(rule, scope, since + rule.after, summary, evidence, arrived=pulse.last_arrived + rule.after)

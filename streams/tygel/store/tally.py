"""Brings all that is derived from events up to date: runs, the registries, thresholds and counts."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import pyarrow as pa

from tygel.clock import EPOCH, from_seconds
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.store.counts import recount, survey
from tygel.store.cursor import Head
from tygel.store.database import ALREADY_GROUPED, Database
from tygel.store.fold import FOLDED_TYPES, FoldRules, fold_events, fold_overdue
from tygel.store.progress import Progress
from tygel.store.registry import CONFIGURATIONS, STRATA, Registry
from tygel.store.sql import any_of, literal
from tygel.store.thresholds import Thresholds

# The name under which its progress is saved.
TALLY = "tally"
OVERDUE_CHECK_EVERY = timedelta(seconds=5)


def changed_since(folded_at: datetime) -> str:
    """A condition on `runs`, without FINAL: the rows written since then, those that mark a move included."""
    return f"folded_at > {literal(folded_at)}"


@dataclass(frozen=True)
class Tallied:
    progress: Progress
    # When each agent last sent more configurations or strata than are judged apart.
    overflowed: dict[str, datetime] = field(default_factory=dict)
    # The earliest start among runs that did not change, but count differently now.
    recounted_from: datetime | None = None


class Tally:
    """Used by one thread. If `update` raises, make a new one: its memory may be ahead of the store."""

    def __init__(self, database: Database, policy: Policy) -> None:
        bounds = policy.bounds
        self.configurations = Registry(database, CONFIGURATIONS, bounds.configurations_per_agent, bounds.configurations)
        self.strata = Registry(database, STRATA, bounds.strata_per_agent, bounds.strata)
        self._database = database
        self._policy = policy
        self.thresholds = Thresholds(database, self.strata)
        self._overdue_checked = EPOCH
        self._may_be_running = True

    def update(self, progress: Progress, head: Head, now: datetime, arrived_by: datetime) -> Tallied:
        """Only start notices that `arrived_by` can time out, so that an outcome close behind gets its turn."""
        new = head.since(progress.cursor)
        any_new = new.may_hold(*FOLDED_TYPES)
        self._may_be_running |= any_new
        check_overdue = self._may_be_running and now - self._overdue_checked >= OVERDUE_CHECK_EVERY
        unchanged = Tallied(progress.model_copy(update={"cursor": head.last}) if new.size else progress)
        if not any_new and not check_overdue:
            return unchanged

        not_before = progress.folded_at + timedelta(microseconds=1)
        rules = replace(fold_rules(self._policy, now, arrived_by), not_before=not_before)
        if any_new:
            fold_events(self._database, new, rules)
        if check_overdue:
            self._may_be_running = fold_overdue(self._database, rules)
            self._overdue_checked = now
        changed = changed_since(progress.folded_at)
        change = survey(self._database, changed)
        if not change.buckets:
            return unchanged

        folded = Progress(cursor=head.last, folded_at=max(change.surveyed_at, not_before))
        overflowed = self._admit(changed)
        recounted_from = None
        if remeasured := self.thresholds.learn(changed, progress.folded_at):
            recounted_from = min(map(from_seconds, survey(self._database, remeasured).buckets), default=None)
            change = survey(self._database, any_of([changed, remeasured]))
        overflowing = self.configurations.overflowing | self.strata.overflowing
        recount(self._database, change, overflowing, self._policy.rules_of(RateRule), not_before)
        return Tallied(folded, overflowed, recounted_from)

    def _admit(self, changed: str) -> dict[str, datetime]:
        overflows, activity = zip(self.strata.admit(changed), self.configurations.admit(changed), strict=True)
        self._database.insert("activity", pa.concat_tables(activity), ALREADY_GROUPED)
        return overflows[0] | overflows[1]


def fold_rules(policy: Policy, now: datetime, arrived_by: datetime) -> FoldRules:
    overdue_if_started, whole_since = (max(EPOCH, now - age) for age in (policy.run_timeout, policy.label_window))
    return FoldRules(policy.label_window, policy.run_timeout, overdue_if_started, arrived_by, whole_since)

"""Brings all that is derived from events up to date: runs, the registries, thresholds and counts."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tygel.clock import EPOCH, from_seconds
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.store.counts import recount
from tygel.store.cursor import Head
from tygel.store.database import Database
from tygel.store.fold import FoldRules, fold_events, fold_overdue
from tygel.store.progress import Progress
from tygel.store.registry import CONFIGURATIONS, STRATA, Registry
from tygel.store.sql import literal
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
        self.thresholds = Thresholds(database)
        self._overdue_checked = EPOCH
        self._may_be_running = True

    def update(self, progress: Progress, head: Head, now: datetime, arrived_by: datetime) -> Tallied:
        """Only start notices that `arrived_by` can time out, so that an outcome close behind gets its turn."""
        new = head.since(progress.cursor)
        self._may_be_running |= bool(new.size)
        check_overdue = self._may_be_running and now - self._overdue_checked >= OVERDUE_CHECK_EVERY
        if not new.size and not check_overdue:
            return Tallied(progress)

        not_before = progress.folded_at + timedelta(microseconds=1)
        rules = replace(fold_rules(self._policy, now, arrived_by), not_before=not_before)
        fold_events(self._database, new, rules)
        if check_overdue:
            self._may_be_running = fold_overdue(self._database, rules)
            self._overdue_checked = now
        folded_at = max(self._database.now(), not_before)
        changed = changed_since(progress.folded_at)
        buckets = self._buckets(changed)
        if not buckets:
            return Tallied(progress.model_copy(update={"cursor": head.last}))

        overflowed = {**self.strata.admit(changed), **self.configurations.admit(changed)}
        remeasured = self.thresholds.learn(changed)
        remeasured_buckets = self._buckets(remeasured) if remeasured else []
        recount(self._database, list({*buckets, *remeasured_buckets}), self._policy.rules_of(RateRule), not_before)
        recounted_from = from_seconds(min(remeasured_buckets)) if remeasured_buckets else None
        return Tallied(Progress(cursor=head.last, folded_at=folded_at), overflowed, recounted_from)

    def _buckets(self, runs: str) -> list[int]:
        rows = self._database.rows(
            f"SELECT DISTINCT toInt64(toStartOfFiveMinutes(minute)) AS at FROM runs WHERE {runs}"
        )
        return [row["at"] for row in rows]


def fold_rules(policy: Policy, now: datetime, arrived_by: datetime) -> FoldRules:
    return FoldRules(policy.label_window, policy.run_timeout, max(EPOCH, now - policy.run_timeout), arrived_by)

"""The judge: the same engine for a replay, the embedded server and a cluster."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime, timedelta

from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.judge import health
from tygel.judge.docket import Docket
from tygel.judge.watch import Breach, Failed, Finding, Look, Moment, Passed, Watch
from tygel.judge.watches import THOROUGH, URGENT
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.store.cursor import Head, read_head
from tygel.store.database import Database, StoreUnreachable
from tygel.store.progress import Progress, load_progress, save_progress
from tygel.store.tally import TALLY, Tallied, Tally, changed_since

log = logging.getLogger(__name__)

SAVE_EVERY = timedelta(seconds=5)
# A start notice gets this long for its outcome to follow before it can time out, however old it claims to be.
NOTICE_GRACE = timedelta(seconds=10)


class Judge:
    """Has two kinds of look, which may run in a thread each, so that a blocker never waits for a count.

    A look writes the ledger before it saves its place. If one raises, drop this judge and make a new one.
    """

    def __init__(self, database: Database, ledger: Ledger, policy: Policy, worker: str, url: str | None = None) -> None:
        self.policy = policy
        self._database = database
        self._ledger = ledger
        self._docket = Docket(database, ledger, policy, worker, url)
        self._urgent, self._thorough = ([kind(database, policy) for kind in kinds] for kinds in (URGENT, THOROUGH))
        # In this order, so that what an outgoing judge registers meanwhile is in the tally or is read again.
        self._progress = load_progress(database)
        self._tally = Tally(database, policy)
        self._saved = dict(self._progress)
        self._saved_at: dict[str, datetime] = {}
        # For each watch: the earliest run that a new threshold has changed since its last look.
        self._recounted_from: dict[str, datetime] = {}

    def take_office(self, now: datetime, receivers: Sequence[str] = ()) -> None:
        self._docket.take_office(now, receivers)

    def look_urgently(self, moment: Moment) -> None:
        self._file(self._urgent_findings(moment), moment)
        self._save([watch.name for watch in self._urgent], moment)

    def look_thoroughly(self, moment: Moment) -> None:
        self._look_thoroughly(moment, [])
        self._save([TALLY, *(watch.name for watch in self._thorough)], moment)

    def look_once(self, moment: Moment) -> None:
        """Both looks, with their findings filed together in the order of event time."""
        self._look_thoroughly(moment, self._urgent)

    def _urgent_findings(self, moment: Moment) -> list[Finding]:
        head, findings = self._store_events(self._urgent, moment)
        return findings + [f for watch in _judging(self._urgent) for f in self._ask(watch, moment, head, None)]

    def _store_events(self, watches: list[Watch], moment: Moment) -> tuple[Head, list[Finding]]:
        head, storing = read_head(self._database), [watch for watch in watches if watch.stores_events]
        findings = [finding for watch in storing for finding in self._ask(watch, moment, head, None)]
        return read_head(self._database) if any(watch.stored for watch in storing) else head, findings

    def _look_thoroughly(self, moment: Moment, urgent: list[Watch]) -> None:
        head, findings = self._store_events([*urgent, *self._thorough], moment)
        tallied = self._update_tally(moment, head)

        findings += [health.overflowing(agent, last) for agent, last in tallied.overflowed.items()]
        findings += [finding for watch in _judging(urgent) for finding in self._ask(watch, moment, head, None)]
        for watch in sorted(_judging(self._thorough), key=lambda watch: watch.after_triggers):
            if watch.after_triggers:
                self._file(findings, moment)
                findings = []
            findings += self._ask(watch, moment, head, tallied.progress.folded_at, tuple(findings))
        self._file(findings, moment)

    def _update_tally(self, moment: Moment, head: Head) -> Tallied:
        arrived_by = LATEST_TIME
        if moment.live:
            listened = moment.heard_through - moment.listening_since >= NOTICE_GRACE
            arrived_by = moment.heard_through - NOTICE_GRACE if listened else EPOCH
        tallied = self._tally.update(self._progress.get(TALLY, Progress()), head, moment.heard_through, arrived_by)
        self._progress[TALLY] = tallied.progress
        if time := tallied.recounted_from:
            for watch in self._thorough:
                self._recounted_from[watch.name] = min(time, self._recounted_from.get(watch.name, time))
        return tallied

    def _ask(
        self, watch: Watch, moment: Moment, head: Head, folded_at: datetime | None, unfiled: Sequence[Finding] = ()
    ) -> list[Finding]:
        before = self._progress.get(watch.name, Progress())
        look = Look(moment, self._ledger.book, head.since(before.cursor), None, copy(before.memo), unfiled=unfiled)
        if folded_at:
            changed = changed_since(before.folded_at) if folded_at > before.folded_at else None
            look = replace(
                look, changed=changed, tally=self._tally, recounted_from=self._recounted_from.get(watch.name)
            )
        try:
            findings = watch.look(look) if watch.rules else []
        except StoreUnreachable:
            raise
        except Exception as error:
            return [Failed(rule, error) for rule in watch.rules]
        self._recounted_from.pop(watch.name, None)
        self._progress[watch.name] = Progress.model_construct(
            cursor=head.last, folded_at=folded_at or EPOCH, memo=look.memo
        )
        return findings

    def _file(self, findings: list[Finding], moment: Moment) -> None:
        filed: list[Breach | Passed] = []
        for finding in findings:
            if isinstance(finding, Failed):
                filed.append(alert := health.erroring(finding, moment.now))
                latest = self._ledger.book.latest(alert.rule.name, alert.scope)
                if not latest or latest.closed_at:
                    log.error("the rule %s raised", finding.rule.name, exc_info=finding.error)
            else:
                filed.append(finding)
        self._docket.file(filed, moment)

    def _save(self, names: list[str], moment: Moment) -> None:
        if moment.now - self._saved_at.get(names[0], EPOCH) < SAVE_EVERY:
            return
        moved = {name: self._progress[name] for name in names if self._progress.get(name) != self._saved.get(name)}
        if moved:
            save_progress(self._database, moved, moment.now)
            self._saved.update(moved)
            self._saved_at[names[0]] = moment.now


def _judging(watches: list[Watch]) -> list[Watch]:
    return [watch for watch in watches if not watch.stores_events]

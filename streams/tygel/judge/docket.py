"""Turns findings into triggers on the ledger."""

import logging
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic_core import to_jsonable_python

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import AlertRaised, AlertResolved, Decision, JudgeElected, PolicyLoaded, Revoked
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import RUNG
from tygel.autonomy.scope import SCOPE_KEYS, FrozenScope, frozen, versions_of
from tygel.autonomy.trigger import Trigger, trigger_id
from tygel.errors import TygelError
from tygel.judge.health import HEALTH
from tygel.judge.watch import Breach, Moment, Passed
from tygel.ledger.ledger import Ledger
from tygel.ledger.spared import spared_by
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.record import reported_configurations
from tygel.store.registry import FirstSeen, configurations_of

log = logging.getLogger(__name__)

ACTOR = "tygel:judge"
# Each breach of these is a new event, rather than a rate that is still high.
_BY_EVENT = ("blocker", "control")


class Deposed(TygelError):
    """Another worker has been elected judge."""


class Docket:
    def __init__(self, database: Database, ledger: Ledger, policy: Policy, worker: str, url: str | None) -> None:
        self._database = database
        self._ledger = ledger
        self._policy = policy
        self._worker = worker
        self._url = url
        self._lapses: dict[tuple[str, FrozenScope], datetime] = {}
        self._filing = threading.Lock()

    def take_office(self, now: datetime, receivers: Sequence[str]) -> None:
        """Fences off any earlier judge, and puts the policy in force."""
        policy = self._policy
        grants = [line.grant for line in policy.grants]
        loaded = PolicyLoaded(
            digest=policy.digest,
            default_level=policy.default_level,
            grants=grants,
            receivers=list(receivers),
            authorities=policy.authorities,
        )

        def decide(book: Book) -> Iterator[Decision]:
            if book.judge != self._worker:
                yield JudgeElected(worker=self._worker)
            if book.policy != loaded:
                yield loaded
                yield from (
                    _resolved(trigger, now) for trigger in list(book.standing.values()) if self._outdated(trigger)
                )

        _warn_of_dropped(self._ledger.book, receivers)
        self._ledger.append(ACTOR, decide)
        for trigger in list(self._ledger.book.standing.values()):
            if trigger.response == "alert" and "lapses_at" in trigger.evidence:
                # The moment of its last breach is lost, so it gets its whole time again.
                lasts = datetime.fromisoformat(trigger.evidence["lapses_at"]) - trigger.time
                self._lapses[trigger.rule, frozen(trigger.scope)] = now + lasts

    def file(self, findings: Sequence[Breach | Passed], moment: Moment) -> None:
        """Blocks until the findings are on the ledger. After an error, file them again. Two threads may call it."""
        book = self._ledger.book
        with self._filing:
            lapsed = any(time <= moment.heard_through for time in self._lapses.values())
            if not lapsed and not any(self._matters(finding, book) for finding in findings):
                self._lapses.update(_lapses_after(findings, book, self._lapses))
                return
        revoking = (f.scope for f in findings if isinstance(f, Breach) and f.rule.revoke_to)
        capped = {scope["agent"] for scope in revoking if "agent" in scope and versions_of(scope)}
        # Live, a blocker is filed ahead of the fold, which may not have reached the version to roll back to.
        configurations = (reported_configurations if moment.live else configurations_of)(self._database, capped)
        with self._filing:
            self._append(findings, configurations, moment)

    def _append(self, findings: Sequence[Breach | Passed], configurations: FirstSeen, moment: Moment) -> None:
        in_order = sorted(findings, key=lambda f: (f.time, isinstance(f, Breach), f.rule.name, frozen(f.scope)))
        lapses: dict[tuple[str, FrozenScope], datetime] = {}

        def lapse(book: Book, key: tuple[str, FrozenScope], by: datetime) -> Iterator[Decision]:
            if key in lapses and lapses[key] <= by:
                yield from _resolve(book.latest(key[0], dict(key[1])), lapses.pop(key))

        def decide(book: Book) -> Iterator[Decision]:
            if book.judge != self._worker:
                raise Deposed(f"{book.judge} is the judge now")
            lapses.clear()
            lapses.update(self._lapses)
            for finding in in_order:
                key = (finding.rule.name, frozen(finding.scope))
                yield from lapse(book, key, min(finding.time, moment.heard_through))
                if isinstance(finding, Passed):
                    yield from _resolve(book.latest(finding.rule.name, finding.scope), finding.time)
                    continue
                if again := self._put_on_again(finding, book):
                    yield Revoked(trigger=again)
                elif self._matters(finding, book):
                    trigger = self._trigger(finding, book, moment)
                    known = configurations.get(finding.scope.get("agent", ""), [])
                    yield (
                        Revoked(trigger=trigger, spared=spared_by(trigger, known, book))
                        if trigger.caps
                        else AlertRaised(trigger=trigger)
                    )
                lapses.update(_lapses_after([finding], book, lapses))
            for key in list(lapses):
                yield from lapse(book, key, moment.heard_through)

        self._ledger.append(ACTOR, decide)
        self._lapses = lapses

    def _matters(self, finding: Breach | Passed, book: Book) -> bool:
        latest = book.latest(finding.rule.name, finding.scope)
        if isinstance(finding, Passed):
            return bool(latest and latest.status == "firing" and latest.response == "alert")
        if self._put_on_again(finding, book):
            return True
        return not latest or (latest.closed_at is not None and (finding.arrived or finding.time) > latest.closed_at)

    def _put_on_again(self, breach: Breach, book: Book) -> Trigger | None:
        """The standing trigger, if a new event meets it eased by break-glass, or milder than its rule has become."""
        rule, latest = breach.rule, book.latest(breach.rule.name, breach.scope)
        if not (latest and latest.caps and latest.status == "firing" and latest.kind in _BY_EVENT):
            return None
        if (
            rule.revoke_to
            and self._policy.enforces(rule)
            and RUNG[rule.revoke_to] < RUNG[latest.revoke_to or "offline"]
        ):
            return latest.model_copy(update={"revoke_to": rule.revoke_to, "policy_digest": self._policy.digest})
        when = breach.arrived or breach.time
        eased_at = book.eased_at(latest, when)
        return latest if eased_at and when > eased_at else None

    def _trigger(self, breach: Breach, book: Book, moment: Moment) -> Trigger:
        rule = breach.rule
        id = trigger_id(rule.name, breach.scope, book.latest(rule.name, breach.scope))
        time = min(breach.time, moment.now)
        enforced = self._policy.enforces(rule) or rule.kind == HEALTH
        subject = {**breach.evidence.get("configuration", {}), **breach.scope}
        lapses = {"lapses_at": breach.lapses_at} if breach.lapses_at and not rule.revoke_to else {}
        return Trigger(
            id=id,
            time=time,
            decided_at=moment.now if moment.live else time,
            rule=rule.name,
            kind=rule.kind,
            metric=rule.metric_name,
            policy_digest=self._policy.digest,
            response="revoke" if rule.revoke_to else "alert",
            enforced=enforced,
            from_level=verdict(book, {key: subject[key] for key in SCOPE_KEYS if key in subject}).level,
            revoke_to=rule.revoke_to,
            scope=dict(breach.scope),
            summary=breach.summary,
            evidence=to_jsonable_python({**breach.evidence, **lapses}),
            suspects=list(breach.suspects),
            rollback_to=breach.rollback_to,
            severity=rule.severity or ("critical" if rule.revoke_to and enforced else "warning"),
            team=rule.team,
            runbook_url=rule.runbook_url,
            url=f"{self._url}/triggers/{id}" if self._url else None,
        )

    def _outdated(self, trigger: Trigger) -> bool:
        """An alert whose rule is gone would stand for ever, and one whose rule now revokes would block that."""
        if trigger.caps or trigger.kind == HEALTH:
            return False
        rule = next((rule for rule in self._policy.rules if rule.name == trigger.rule and rule.enabled), None)
        return not rule or (rule.kind, rule.revoke_to, self._policy.enforces(rule)) != (
            trigger.kind,
            trigger.revoke_to,
            trigger.enforced,
        )


def _warn_of_dropped(book: Book, receivers: Sequence[str]) -> None:
    last = book.announcements[-1].sequence if book.announcements else 0
    for name in set(book.policy.receivers if book.policy else ()) - set(receivers):
        if (through := book.delivered[name]) < last:
            log.warning("%s is no longer in the policy, and has not had the decisions after %d", name, through)


def _lapses_after(
    findings: Sequence[Breach | Passed], book: Book, lapses: dict[tuple[str, FrozenScope], datetime]
) -> Iterator[tuple[tuple[str, FrozenScope], datetime]]:
    for finding in findings:
        if isinstance(finding, Breach) and finding.lapses_at and not finding.rule.revoke_to:
            latest, key = book.latest(finding.rule.name, finding.scope), (finding.rule.name, frozen(finding.scope))
            if latest and latest.status == "firing":
                yield key, max(finding.lapses_at, lapses.get(key, finding.lapses_at))


def _resolve(trigger: Trigger | None, time: datetime) -> Iterator[Decision]:
    if trigger and trigger.status == "firing" and trigger.response == "alert":
        yield _resolved(trigger, time)


def _resolved(trigger: Trigger, time: datetime) -> AlertResolved:
    return AlertResolved(
        trigger=trigger.model_copy(update={"status": "resolved", "closed_at": max(time, trigger.time)})
    )

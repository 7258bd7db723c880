"""Where people's decisions are made. Evidence is read first, so that no slow query holds up the judge's appends."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import MANUAL, Decision, Entry, GlassBroken, Promoted, Restored, ReviewSettled, Revoked
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import RUNG
from tygel.autonomy.scope import covers, describe, versions_of
from tygel.autonomy.trigger import Trigger, trigger_id
from tygel.events.types import VERSION_KEYS
from tygel.ledger.evidence import evidence_for, evidence_of_fix
from tygel.ledger.ledger import Ledger
from tygel.ledger.promotion import promotion_of
from tygel.ledger.requests import Emergency, NotFound, Promotion, Refused, Request, Restoration, Revocation
from tygel.ledger.spared import spared_by
from tygel.policy.model import Policy
from tygel.policy.values import parse_duration
from tygel.store.database import Database
from tygel.store.record import known_configurations

D = TypeVar("D", bound=Decision)


@dataclass(frozen=True)
class Desk:
    """The caller has checked that `actor` may do what is asked. Each method blocks, and may raise `Refused`."""

    database: Database
    ledger: Ledger
    policy: Policy
    actor: str
    url: str | None = None
    # Whether judging has stopped, so that nobody would notice if a promoted agent went wrong.
    stalled: bool = False

    def revoke(self, request: Revocation) -> Trigger:
        """Asking again changes nothing, unless it is for a lower level or ends a break-glass."""
        scope, now = request.subject, self.ledger.clock()
        versions = versions_of(scope) if "agent" in scope else {}
        known = known_configurations(self.database, scope["agent"]) if versions else []
        # Banning a version that never ran leaves no configuration to redeploy from.
        holds_redeploys = len(versions) == len(VERSION_KEYS) or any(covers(versions, seen) for seen in known)

        def decide(book: Book) -> Iterator[Decision]:
            latest = book.latest(MANUAL, scope)
            standing = latest if latest and latest.status == "firing" else None
            if standing and standing.revoke_to and RUNG[standing.revoke_to] <= RUNG[request.revoke_to]:
                yield from [Revoked(trigger=standing)] if book.eased_at(standing, now) else ()
                return
            id = standing.id if standing else trigger_id(MANUAL, scope, latest)
            trigger = Trigger(
                id=id,
                time=now,
                decided_at=now,
                rule=MANUAL,
                kind=MANUAL,
                policy_digest=self.policy.digest,
                response="revoke",
                enforced=True,
                from_level=verdict(book, scope, now=now).level,
                revoke_to=request.revoke_to,
                scope=scope,
                summary=f"{self.actor} revoked {describe(scope)}: {request.reason}",
                evidence={"actor": self.actor, "reason": request.reason},
                severity="critical",
                url=f"{self.url}/triggers/{id}" if self.url else None,
            )
            spared = spared_by(trigger, [(seen, now) for seen in known], book) if holds_redeploys else None
            yield Revoked(trigger=trigger, spared=spared)

        self.ledger.append(self.actor, decide)
        trigger = self.ledger.book.latest(MANUAL, scope)
        assert trigger
        return trigger

    def restore(self, request: Restoration) -> list[Trigger]:
        """All of the triggers, or none."""
        self.ledger.catch_up()
        triggers = _firing(self.ledger.book, request.trigger_ids)
        evidence: dict[str, dict[str, Any]] = {}
        missing = []
        for trigger in triggers if request.resolution == "fixed" else ():
            try:
                evidence[trigger.id] = evidence_of_fix(self.database, self.policy, self.ledger.book, trigger)
            except Refused as refusal:
                missing += [f"{trigger.id}: {lack}" for lack in refusal.missing]
        if missing:
            raise Refused(*missing)

        def decide(book: Book) -> Iterator[Decision]:
            for trigger in _firing(book, request.trigger_ids):
                yield Restored(
                    trigger=trigger.restored(self.ledger.clock()),
                    resolution=request.resolution,
                    reason=request.reason,
                    evidence=evidence.get(trigger.id, {}),
                )

        self.ledger.append(self.actor, decide)
        return [self.ledger.book.triggers[trigger.id] for trigger in triggers]

    def promote(self, request: Promotion, dry_run: bool = False) -> Promoted:
        self.ledger.catch_up()
        now = self.ledger.clock()
        evidence = evidence_for(self.database, self.policy, self.ledger.book, request.subject, now)

        def decide(book: Book) -> Iterator[Decision]:
            return promotion_of(request, book, self.policy, evidence, now, self.stalled)

        decisions = decide(self.ledger.book) if dry_run else self._decided(decide)
        return _first(Promoted, decisions)

    def break_glass(self, request: Emergency) -> GlassBroken:
        scope, duration = request.subject, parse_duration(request.duration)
        if duration > (longest := self.policy.break_glass.max_duration):
            raise Refused(f"break-glass may last {longest} at most; the policy's `break_glass.max_duration` says so")

        def decide(book: Book) -> Iterator[Decision]:
            if RUNG[request.level] > RUNG[granted := book.grants.level(scope)]:
                raise Refused(f"break-glass eases caps but grants nothing, and {describe(scope)} is granted {granted}")
            eased = [cap.trigger.id for cap in book.caps_on(scope) if RUNG[cap.level] < RUNG[request.level]]
            if not eased:
                raise Refused(f"no cap holds {describe(scope)} below {request.level}")
            yield GlassBroken(
                id=f"bg_{secrets.token_hex(8)}",
                scope=scope,
                level=request.level,
                trigger_ids=eased,
                expires_at=self.ledger.clock() + duration,
                reason=request.reason,
            )

        return _first(GlassBroken, self._decided(decide))

    def settle(self, review_id: str, request: Request) -> Entry:
        def decide(book: Book) -> Iterator[Decision]:
            if review_id not in book.owed:
                raise NotFound("no review with that id is owed")
            glass = book.owed[review_id].decision
            if isinstance(glass, GlassBroken) and glass.expires_at > self.ledger.clock():
                raise Refused("the break-glass has not expired, so what was done under it cannot be reviewed yet")
            yield ReviewSettled(id=review_id, scope=book.owed[review_id].scope or {}, reason=request.reason)

        return self.ledger.append(self.actor, decide)[0]

    def _decided(self, decide: Callable[[Book], Iterator[Decision]]) -> Iterator[Decision]:
        return (entry.decision for entry in self.ledger.append(self.actor, decide))


def _firing(book: Book, ids: list[str]) -> list[Trigger]:
    if unknown := [id for id in ids if id not in book.triggers]:
        raise NotFound(f"no trigger has the id {unknown[0]}")
    triggers = [book.triggers[id] for id in dict.fromkeys(ids)]
    if closed := [f"{trigger.id} is already {trigger.status}" for trigger in triggers if trigger.status != "firing"]:
        raise Refused(*closed)
    return triggers


def _first(kind: type[D], decisions: Iterator[Decision]) -> D:
    return next(decision for decision in decisions if isinstance(decision, kind))

"""Checks three claims apart: that the ledger is whole, that its decisions were authorized, that they took effect."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from tygel.autonomy.decisions import (
    MANUAL,
    AlertRaised,
    Delivered,
    Entry,
    GlassBroken,
    PolicyLoaded,
    Promoted,
    Restored,
    ReviewSettled,
    Revoked,
)
from tygel.ledger.chain import is_genuine
from tygel.ledger.ledger import Ledger, entry_of
from tygel.policy.access import OWNER, Role, authority_name
from tygel.store.database import Database, Row
from tygel.store.record import stops_reported

MOST_FINDINGS = 50
HEAD_PATTERN = "^([0-9]{1,18}:)?[0-9a-f]{64}$"


class Claim(BaseModel):
    status: Literal["verified", "unproven", "failed"]
    summary: str
    findings: list[str] = Field(description=f"The first {MOST_FINDINGS}.")


class Audit(BaseModel):
    entries: int
    head: str | None = Field(description="Keep it somewhere else, and give it to the next audit.")
    integrity: Claim
    authorization: Claim
    effect: Claim


def audit(ledger: Ledger, database: Database, head: str | None = None) -> Audit:
    """Reads the table afresh. `head` is a hash, or `sequence:hash`, that was once the ledger's last."""
    chain, authority, effects = _Chain(ledger.key, head), _Authority(), _Effects()
    # What this process has already read counts as a head kept elsewhere.
    known = ledger.book.sequence
    for row in ledger.rows(after=-1):
        chain.check(row)
        with suppress(ValidationError):
            entry = entry_of(row)
            authority.check(entry)
            effects.note(entry)
    integrity = chain.claim(known)
    claims = [authority.claim(), effects.claim(database)]
    if integrity.status == "failed":
        doubt = {"status": "unproven", "summary": "the ledger is not whole, so it proves nothing about this"}
        claims = [claim if claim.status == "failed" else claim.model_copy(update=doubt) for claim in claims]
    last = f"{chain.sequence}:{chain.hash}" if chain.entries else None
    return Audit(entries=chain.entries, head=last, integrity=integrity, authorization=claims[0], effect=claims[1])


class _Chain:
    def __init__(self, key: bytes, head: str | None) -> None:
        self.entries, self.sequence, self.hash = 0, 0, ""
        self._key, self._head, self._saw_head = key, head, False
        self._genuine = 0
        self._findings: list[str] = []

    def check(self, row: Row) -> None:
        number, genuine = row["sequence"], is_genuine(self._key, row)
        if number <= self.sequence:
            self._findings.append(f"entry {number} is there twice")
        elif number > self.sequence + 1:
            self._findings.append(f"a gap: {_entries(self.sequence + 1, number - 1)} missing")
        elif row["previous"] != self.hash:
            self._findings.append(f"entry {number} is out of order: it was not written after the entry before it")
        if not genuine:
            self._findings.append(f"entry {number} was edited, moved or forged: its hash does not match")
        self._saw_head |= self._head in (row["hash"], f"{number}:{row['hash']}")
        self._genuine += genuine
        self.entries, self.sequence, self.hash = self.entries + 1, number, row["hash"]

    def claim(self, known: int) -> Claim:
        findings = self._findings
        if self.entries and not self._genuine:
            findings = ["no entry matches its hash: this is not the key that the ledger was written with"]
        if self.sequence < known:
            findings.insert(0, f"truncated: {_entries(self.sequence + 1, known)} gone since this server started")
        if self._head and not self._saw_head:
            findings.insert(0, f"truncated or replaced: no entry is the head given, and the last is {self.sequence}")
        if findings:
            return _claim("failed", "the ledger has been changed", findings)
        end = "the head given is among them" if self._head else "only a head kept elsewhere would show a truncation"
        return _claim("verified", f"{self.entries:,} entries are unaltered and in order; {end}", [])


class _Authority:
    """Holds each decision against the policy that was in force when it was made."""

    def __init__(self) -> None:
        self._policy: PolicyLoaded | None = None
        self._decisions = 0
        self._findings: list[str] = []

    def check(self, entry: Entry) -> None:
        if isinstance(entry.decision, PolicyLoaded):
            self._policy = entry.decision
        role = _role_for(entry)
        self._decisions += bool(role)
        if not (self._may(entry, role) if role else entry.actor.startswith("tygel:")):
            self._findings.append(f"entry {entry.sequence}: {entry.actor} had no right to {entry.decision.type}")

    def claim(self) -> Claim:
        if self._findings:
            return _claim("failed", "not every decision was allowed by the policy then in force", self._findings)
        summary = f"{self._decisions:,} decisions by people were made with the role and scope that each needs"
        return _claim("verified", summary, [])

    def _may(self, entry: Entry, role: Role) -> bool:
        name, scope = authority_name(entry.actor), entry.scope or {}
        held = self._policy.authorities.get(name) if self._policy else None
        if not held:
            return name == OWNER
        limits = {"agent": held.agents, "tenant": held.tenants}
        return role in held.roles and all(names is None or scope.get(key) in names for key, names in limits.items())


class _Effects:
    """A hook's acknowledgement shows that a revocation was heard. Only a refused action shows that it was obeyed."""

    def __init__(self) -> None:
        self._receivers: list[str] = []
        self._delivered: dict[str, int] = {}
        self._revocations: dict[str, tuple[int, list[str]]] = {}
        self._triggers: dict[str, Revoked | Restored] = {}
        self._disobeyed: dict[str, str] = {}

    def note(self, entry: Entry) -> None:
        match decision := entry.decision:
            case PolicyLoaded():
                self._receivers = decision.receivers
            case Delivered():
                self._delivered[decision.receiver] = decision.through
            case Revoked() | Restored():
                self._triggers[decision.trigger.id] = decision
        if isinstance(decision, Revoked):
            self._revocations[decision.trigger.id] = (entry.sequence, self._receivers)
        if (
            isinstance(decision, Revoked | AlertRaised)
            and decision.trigger.evidence.get("check") == "acted_while_revoked"
        ):
            self._disobeyed[decision.trigger.id] = f"{decision.trigger.id}: {decision.trigger.summary}"

    def claim(self, database: Database) -> Claim:
        dismissed = {id for id, last in self._triggers.items() if getattr(last, "resolution", "") == "false_alarm"}
        if disobeyed := [finding for id, finding in self._disobeyed.items() if id not in dismissed]:
            return _claim("failed", "writes ran that a revocation forbade", disobeyed)
        if not self._revocations:
            return _claim("unproven", "nothing has been revoked, so no effect has been seen", [])
        obeyed = stops_reported(database, [self._triggers[id].trigger for id in self._revocations])
        findings = list(self._doubts(obeyed))
        summary = f"{len(obeyed):,} of {len(self._revocations):,} revocations were followed by a refused action"
        return _claim("unproven" if findings else "verified", summary, findings)

    def _doubts(self, obeyed: set[str]) -> Iterator[str]:
        for id, (sequence, receivers) in reversed(self._revocations.items()):
            if deaf := [receiver for receiver in receivers if self._delivered.get(receiver, 0) < sequence]:
                yield f"{id}: {', '.join(deaf)} has not acknowledged it"
            if id not in obeyed:
                yield f"{id}: no refusal of kind autonomy, and no denied action, was reported while it stood"


def _role_for(entry: Entry) -> Role | None:
    """None for what only Tygel itself may record."""
    match decision := entry.decision:
        case Revoked():
            return "revoke" if decision.trigger.kind == MANUAL else None
        case Restored():
            return "promote" if decision.resolution == "promoted" else "restore"
        case GlassBroken() | ReviewSettled():
            return "restore"
        case Promoted():
            return "promote"
    return None


def _entries(first: int, last: int) -> str:
    return f"entry {first} is" if first == last else f"entries {first} to {last} are"


def _claim(status: Literal["verified", "unproven", "failed"], summary: str, findings: list[str]) -> Claim:
    return Claim(status=status, summary=summary, findings=findings[:MOST_FINDINGS])

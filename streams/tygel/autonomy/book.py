"""The standing state that the ledger's entries add up to. Nothing else can change a level."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tygel.autonomy.decisions import (
    AlertRaised,
    AlertResolved,
    Announced,
    Delivered,
    Entry,
    Grant,
    JudgeElected,
    PolicyLoaded,
    Promoted,
    Restored,
    Revoked,
)
from tygel.autonomy.scope import FrozenScope, Scope, covers, frozen, overlap, versions_of
from tygel.autonomy.trigger import Trigger


@dataclass(frozen=True)
class Cap:
    trigger: Trigger
    spared: tuple[Scope, ...] | None
    promoted: tuple[Scope, ...] = ()

    def holds(self, query: Scope) -> bool:
        """A key that the query leaves out never escapes the cap."""
        scope = self.trigger.scope
        if overlap(scope, query):
            return True
        if self.spared is None or not overlap({k: scope[k] for k in scope.keys() - versions_of(scope)}, query):
            return False
        return not any(overlap(free, query) for free in (*self.spared, *self.promoted))


class Book:
    """One thread applies entries while others read, so a reader copies a collection before walking it."""

    def __init__(self) -> None:
        self.sequence = 0
        self.head = ""
        self.policy: PolicyLoaded | None = None
        self.judge: str | None = None
        self.triggers: dict[str, Trigger] = {}
        self.standing: dict[str, Trigger] = {}
        self.closed: list[Trigger] = []
        self.restorations: list[Restored] = []
        self.announcements: list[Entry] = []
        self.delivered: dict[str, int] = {}
        self._latest: dict[tuple[str, FrozenScope], Trigger] = {}
        self._promotions: dict[FrozenScope, Grant] = {}
        # By agent, with None for scopes that name no agent.
        self._caps: dict[str | None, tuple[Cap, ...]] = {}
        self._grants: dict[str | None, list[Grant]] = {}

    def latest(self, rule: str, scope: Scope) -> Trigger | None:
        """The newest trigger of this rule and scope, standing or closed."""
        return self._latest.get((rule, frozen(scope)))

    def caps_on(self, query: Scope) -> list[Cap]:
        agents = (query["agent"], None) if "agent" in query else list(self._caps)
        return [cap for agent in agents for cap in self._caps.get(agent, ()) if cap.holds(query)]

    def grants_near(self, agent: str | None) -> list[Grant]:
        """The grants that name this agent, and those that name none."""
        grants = self._grants
        return [*(grants.get(agent, ()) if agent is not None else ()), *grants.get(None, ())]

    def apply(self, entry: Entry) -> None:
        match decision := entry.decision:
            case PolicyLoaded():
                self.policy = decision
                self._index_grants()
                # A new receiver is told what happens from now on, not the whole past.
                self.delivered = {**dict.fromkeys(decision.receivers, entry.sequence), **self.delivered}
            case JudgeElected():
                self.judge = decision.worker
            case Revoked():
                spared = None if decision.spared is None else tuple(decision.spared)
                self._set_caps(decision.trigger, [*self._caps_beside(decision.trigger), Cap(decision.trigger, spared)])
                self._note(decision.trigger)
            case Restored():
                self._set_caps(decision.trigger, self._caps_beside(decision.trigger))
                self.restorations.append(decision)
                self._note(decision.trigger)
            case AlertRaised() | AlertResolved():
                self._note(decision.trigger)
            case Promoted():
                self._promote(decision)
            case Delivered():
                self.delivered[decision.receiver] = max(decision.through, self.delivered.get(decision.receiver, 0))
        if isinstance(decision, Announced):
            self.announcements.append(entry)
        self.sequence, self.head = entry.sequence, entry.hash

    def draft(self) -> "Book":
        """A copy to try entries on, so that each decision in one append sees those before it."""
        copy = Book()
        vars(copy).update({name: v.copy() if isinstance(v, dict | list) else v for name, v in vars(self).items()})
        return copy

    def _note(self, trigger: Trigger) -> None:
        self.triggers[trigger.id] = self._latest[trigger.rule, frozen(trigger.scope)] = trigger
        if trigger.status == "firing":
            self.standing[trigger.id] = trigger
        else:
            self.standing.pop(trigger.id, None)
            self.closed.append(trigger)

    def _caps_beside(self, trigger: Trigger) -> list[Cap]:
        return [cap for cap in self._caps.get(trigger.scope.get("agent"), ()) if cap.trigger.id != trigger.id]

    def _set_caps(self, trigger: Trigger, caps: Iterable[Cap]) -> None:
        self._caps[trigger.scope.get("agent")] = tuple(caps)

    def _promote(self, promotion: Promoted) -> None:
        self._promotions[frozen(promotion.scope)] = Grant(scope=promotion.scope, level=promotion.level)
        self._index_grants()
        # A promotion frees a redeploy that a cap held. It must say which one, and cannot free the capped scope.
        agent = promotion.scope.get("agent")
        if versions_of(promotion.scope):
            self._caps[agent] = tuple(
                cap
                if covers(promotion.scope, cap.trigger.scope)
                else replace(cap, promoted=(*cap.promoted, promotion.scope))
                for cap in self._caps.get(agent, ())
            )

    def _index_grants(self) -> None:
        """A promotion takes the place of the policy's grant for the very same scope."""
        from_policy = [g for g in self.policy.grants if frozen(g.scope) not in self._promotions] if self.policy else []
        grants: dict[str | None, list[Grant]] = {}
        for grant in (*from_policy, *self._promotions.values()):
            grants.setdefault(grant.scope.get("agent"), []).append(grant)
        self._grants = grants

"""The standing state that the ledger's entries add up to. Nothing else can change a level."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import takewhile

from tygel.autonomy.caps import Cap, Caps
from tygel.autonomy.decisions import (
    CANARY_STOP,
    AlertRaised,
    AlertResolved,
    Announced,
    Delivered,
    Entry,
    GlassBroken,
    Grant,
    JudgeElected,
    PolicyLoaded,
    Promoted,
    Restored,
    ReviewSettled,
    Revoked,
)
from tygel.autonomy.grants import BELOW_CANARY, Grants
from tygel.autonomy.scope import FrozenScope, Scope, frozen
from tygel.autonomy.trigger import Trigger

_NO_CAPS = Caps()


class Book:
    """One thread applies entries while others read, so a reader copies a collection before walking it."""

    def __init__(self) -> None:
        self.sequence = 0
        self.head = ""
        self.policy: PolicyLoaded | None = None
        self.judge: str | None = None
        self.grants = Grants()
        self.triggers: dict[str, Trigger] = {}
        self.standing: dict[str, Trigger] = {}
        self.closed: list[Trigger] = []
        self.restorations: list[Restored] = []
        self.announcements: list[Entry] = []
        self.delivered: dict[str, int] = {}
        # The numbers of the entries that were altered, or that do not follow the one before them.
        self.damaged: list[int] = []
        # The entries that left a review owed, by the id of their trigger or break-glass.
        self.owed: dict[str, Entry] = {}
        self._latest: dict[tuple[str, FrozenScope], Trigger] = {}
        # The entries that changed a level, each with the agent that it named.
        self._moves: list[tuple[str | None, Entry]] = []
        # By agent, with None for scopes that name no agent.
        self._caps: dict[str | None, Caps] = {}
        self._glass: dict[str | None, tuple[GlassBroken, ...]] = {}

    def latest(self, rule: str, scope: Scope) -> Trigger | None:
        """The newest trigger of this rule and scope, standing or closed."""
        return self._latest.get((rule, frozen(scope)))

    def caps_of(self, agent: str | None) -> Caps:
        return self._caps.get(agent, _NO_CAPS)

    def caps_on(self, query: Scope) -> list[Cap]:
        """Break-glass aside: `verdict` weighs that in."""
        agents = (query["agent"], None) if "agent" in query else list(self._caps)
        return [cap for agent in agents for cap in self.caps_of(agent).on(query)]

    def grants_near(self, agent: str | None) -> list[Grant]:
        """The grants that name this agent, and those that name none."""
        return self.grants.near(agent)

    def broken_glass(self, agent: str | None) -> tuple[GlassBroken, ...]:
        """Some may have expired."""
        return self._glass.get(agent, ())

    def eased_at(self, trigger: Trigger, now: datetime) -> datetime | None:
        """When the earliest break-glass that still eases this trigger's cap was made."""
        glass = (g for of_agent in list(self._glass.values()) for g in of_agent if trigger.id in g.trigger_ids)
        return min((self.owed[g.id].time for g in glass if g.expires_at > now and g.id in self.owed), default=None)

    def canaries(self) -> list[Promoted]:
        """The promotions whose canaries are running."""
        promotions = (promotion for of_agent in self.grants.promotions.values() for promotion in of_agent.values())
        return [promotion for promotion in promotions if promotion.canary and promotion.level == "capped_canary"]

    def as_of(self, moment: datetime, agent: str) -> "Book":
        """The grants and caps that were on this agent then. It walks the past, so it is slow."""
        past = Book()
        for entry in takewhile(lambda entry: entry.time <= moment, self._moves_of(agent)):
            past.apply(entry)
        return past

    def grant_history(self, agent: str) -> list[tuple[datetime, Grants]]:
        """The grants on this agent after each change, with the time of the change. As slow as `as_of`."""
        past, history = Book(), []
        for entry in self._moves_of(agent):
            before = past.grants
            past.apply(entry)
            if past.grants != before:
                history.append((entry.time, past.grants))
        return history

    def apply(self, entry: Entry) -> None:
        match decision := entry.decision:
            case PolicyLoaded():
                self.grants = self.grants.with_policy(decision)
                self.policy = decision
                self._moves.append((None, entry))
                # A new receiver is told what happens from now on, not the whole past.
                self.delivered = {**dict.fromkeys(decision.receivers, entry.sequence), **self.delivered}
            case JudgeElected():
                self.judge = decision.worker
            case Revoked():
                agent = self._moved(decision.trigger.scope, entry)
                self._caps[agent] = self.caps_of(agent).with_cap(decision)
                self._note(decision.trigger)
                self._end_canary(decision.trigger)
                self._end_easing(decision.trigger)
            case Restored():
                agent = self._moved(decision.trigger.scope, entry)
                self._caps[agent] = self.caps_of(agent).without(decision.trigger)
                self.restorations.append(decision)
                self._note(decision.trigger)
                if decision.resolution in ("false_alarm", "accepted"):
                    self.owed[decision.trigger.id] = entry
            case AlertRaised() | AlertResolved():
                self._note(decision.trigger)
                if isinstance(decision, AlertRaised) and decision.trigger.rule == CANARY_STOP:
                    self._moved(decision.trigger.scope, entry)
                    self._end_canary(decision.trigger)
            case Promoted():
                agent = self._moved(decision.scope, entry)
                self.grants = self.grants.with_promotion(decision)
                self._caps[agent] = self.caps_of(agent).freeing(decision.scope)
            case GlassBroken():
                agent = self._moved(decision.scope, entry)
                still_open = (glass for glass in self.broken_glass(agent) if glass.expires_at > entry.time)
                self._glass[agent] = (*still_open, decision)
                self.owed[decision.id] = entry
            case ReviewSettled():
                self.owed.pop(decision.id, None)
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

    def without(self, hidden: Iterable[Trigger]) -> "Book":
        """A copy for a reader who must not learn that these triggers stand."""
        view = self.draft()
        for trigger in hidden:
            view.standing.pop(trigger.id, None)
            agent = trigger.scope.get("agent")
            view._caps[agent] = view.caps_of(agent).without(trigger)
        return view

    def _moves_of(self, agent: str) -> Iterator[Entry]:
        """Each policy comes without the other agents' grants, which are most of the cost of applying it."""
        for named, entry in list(self._moves):
            if isinstance(policy := entry.decision, PolicyLoaded):
                grants = [grant for grant in policy.grants if grant.scope.get("agent") in (agent, None)]
                yield entry.model_copy(update={"decision": policy.model_copy(update={"grants": grants})})
            elif named in (agent, None):
                yield entry

    def _moved(self, scope: Scope, entry: Entry) -> str | None:
        self._moves.append((scope.get("agent"), entry))
        return scope.get("agent")

    def _note(self, trigger: Trigger) -> None:
        self.triggers[trigger.id] = self._latest[trigger.rule, frozen(trigger.scope)] = trigger
        if trigger.status == "firing":
            self.standing[trigger.id] = trigger
        else:
            self.standing.pop(trigger.id, None)
            self.closed.append(trigger)

    def _end_easing(self, trigger: Trigger) -> None:
        """A cap that is put on again applies in full."""
        for agent, of_agent in list(self._glass.items()):
            self._glass[agent] = tuple(
                glass.model_copy(update={"trigger_ids": [id for id in glass.trigger_ids if id != trigger.id]})
                for glass in of_agent
            )

    def _end_canary(self, trigger: Trigger) -> None:
        """Its limits are spent, so neither a restoration nor a policy that only observes may let it go on."""
        if trigger.rule == CANARY_STOP and (promotion := self.grants.promotion(trigger.scope)) and promotion.canary:
            self.grants = self.grants.with_promotion(promotion.model_copy(update={"level": BELOW_CANARY}))

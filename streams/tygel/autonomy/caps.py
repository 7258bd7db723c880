"""The caps on one agent, or those that name no agent."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from tygel.autonomy.decisions import Revoked
from tygel.autonomy.levels import Level
from tygel.autonomy.roster import Roster
from tygel.autonomy.scope import Scope, covers, overlap, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.events.types import UNREPORTED, VERSION_KEYS


@dataclass(frozen=True)
class Cap:
    trigger: Trigger
    # Set when the cap holds redeploys: how many of the roster's configurations came before it, and so stay free.
    spares: int | None
    # The redeploys that have been promoted since.
    promoted: tuple[Scope, ...] = ()

    @property
    def level(self) -> Level:
        return self.trigger.revoke_to or "offline"

    @cached_property
    def reach(self) -> Scope:
        """Where a redeploy is held."""
        return {key: value for key, value in self.trigger.scope.items() if key not in VERSION_KEYS}

    def frees(self, redeploy: Scope) -> bool:
        return bool(self.promoted) and any(covers(scope, redeploy) for scope in self.promoted)


@dataclass(frozen=True)
class Caps:
    """Never changed in place, so the gate can read it while the ledger grows."""

    standing: tuple[Cap, ...] = ()
    roster: Roster = field(default_factory=Roster)

    def on(self, query: Scope) -> list[Cap]:
        """A key that the query leaves out never escapes a cap."""
        subject = {**UNREPORTED, **query}
        places: dict[str | None, int | None] = {}
        found = []
        for cap in self.standing:
            if overlap(cap.trigger.scope, query):
                found.append(cap)
            elif cap.spares is not None and overlap(cap.reach, query):
                environment = cap.reach.get("environment")
                if environment not in places:
                    here = {**query, "environment": environment} if environment else query
                    places[environment] = self.roster.first_place(here)
                place = places[environment]
                came_after = place is None or place >= cap.spares
                if came_after and not cap.frees(subject):
                    found.append(cap)
        return found

    def with_cap(self, revoked: Revoked) -> "Caps":
        """A cap that stands already is only lowered, and goes on holding what it held."""
        trigger = revoked.trigger
        if earlier := next((cap for cap in self.standing if cap.trigger.id == trigger.id), None):
            return replace(self, standing=(*self.without(trigger).standing, replace(earlier, trigger=trigger)))
        roster = self.roster.extended(revoked.spared or ())
        return Caps((*self.standing, Cap(trigger, None if revoked.spared is None else len(roster))), roster)

    def without(self, trigger: Trigger) -> "Caps":
        return replace(self, standing=tuple(cap for cap in self.standing if cap.trigger.id != trigger.id))

    def freeing(self, promoted: Scope) -> "Caps":
        """A promotion must name a version to free a redeploy. What a cap names itself is never freed."""
        if not versions_of(promoted):
            return self
        freed = (
            cap if promoted in cap.promoted else replace(cap, promoted=(*cap.promoted, promoted))
            for cap in self.standing
        )
        return replace(self, standing=tuple(freed))

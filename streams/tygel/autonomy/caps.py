"""The caps on one agent, or those that name no agent."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from tygel.autonomy.decisions import Revoked
from tygel.autonomy.levels import Level
from tygel.autonomy.roster import Roster
from tygel.autonomy.scope import Scope, covers, frozen, overlap, versions_of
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
class Hold:
    """Caps with the same reach and the same promotions as `like`. Bit i of a mask stands for cap i."""

    like: Cap
    by_spares: dict[int, int] = field(default_factory=dict)

    def on(self, place: int | None) -> int:
        """The mask of those that came before this place in the roster. None is after them all."""
        return sum(mask for spares, mask in self.by_spares.items() if place is None or place >= spares)


@dataclass(frozen=True)
class Caps:
    """Never changed in place, so the gate can read it while the ledger grows."""

    standing: tuple[Cap, ...] = ()
    roster: Roster = field(default_factory=Roster)

    def on(self, query: Scope) -> list[Cap]:
        """A key that the query leaves out never escapes a cap."""
        if not self.standing:
            return []
        applying = (1 << len(self.standing)) - 1
        for key, value in query.items():
            if (key, None) in self._stating:
                applying &= ~self._stating[key, None] | self._stating.get((key, value), 0)
        for hold in self.holds:
            if overlap(hold.like.reach, query) and not hold.like.frees({**UNREPORTED, **query}):
                place = self.roster.first_place({**query, **hold.like.reach})
                applying |= hold.on(place)
        return [cap for cap, bit in zip(self.standing, reversed(f"{applying:b}"), strict=False) if bit == "1"]

    @cached_property
    def holds(self) -> list[Hold]:
        """The caps that hold redeploys, in groups, since an agent's thousand caps mostly hold alike."""
        groups: dict[object, Hold] = {}
        for number, cap in enumerate(self.standing):
            if cap.spares is not None:
                hold = groups.setdefault((frozen(cap.reach), *map(id, cap.promoted)), Hold(cap))
                hold.by_spares[cap.spares] = hold.by_spares.get(cap.spares, 0) | 1 << number
        return list(groups.values())

    @cached_property
    def _stating(self) -> dict[tuple[str, str | None], int]:
        """Bit i is set if the scope of cap i has that key and value. None stands for any value."""
        masks: dict[tuple[str, str | None], int] = {}
        for number, cap in enumerate(self.standing):
            for key, value in cap.trigger.scope.items():
                for pair in (key, value), (key, None):
                    masks[pair] = masks.get(pair, 0) | 1 << number
        return masks

    def with_cap(self, revoked: Revoked) -> "Caps":
        """A cap that stands already is only lowered, and goes on holding what it held."""
        trigger = revoked.trigger
        if earlier := next((cap for cap in self.standing if cap.trigger.id == trigger.id), None):
            return replace(self, standing=(*self.without(trigger).standing, replace(earlier, trigger=trigger)))
        roster = self.roster.extended(revoked.spared or ())
        return Caps((*self.standing, Cap(trigger, None if revoked.spared is None else len(roster))), roster)

    def without(self, trigger: Trigger) -> "Caps":
        return replace(self, standing=tuple(cap for cap in self.standing if cap.trigger.id != trigger.id))

    def before_promotions(self) -> "Caps":
        return replace(self, standing=tuple(replace(cap, promoted=()) for cap in self.standing))

    def freeing(self, promoted: Scope) -> "Caps":
        """A promotion must name a version to free a redeploy. What a cap names itself is never freed."""
        if not versions_of(promoted):
            return self
        # A cap that did not hold the scope had no say in the rung that it was promoted from.
        held = {cap.trigger.id for cap in self.on(promoted)}
        freed = (
            replace(cap, promoted=(*cap.promoted, promoted)) if cap.trigger.id in held else cap for cap in self.standing
        )
        return replace(self, standing=tuple(freed))

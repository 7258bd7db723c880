"""One agent's configurations in the order in which they appeared, indexed so that a partial query is quick."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tygel.autonomy.scope import Scope
from tygel.events.types import CONFIGURATION_KEYS


@dataclass(frozen=True)
class Roster:
    configurations: tuple[Scope, ...] = ()
    # For each key and value, bit i is set if configuration i has it.
    _holders: dict[tuple[str, str], int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.configurations)

    def extended(self, configurations: Iterable[Scope]) -> "Roster":
        added = [configuration for configuration in configurations if not self._fitting(configuration)]
        if not added:
            return self
        holders = dict(self._holders)
        for place, configuration in enumerate(added, len(self)):
            for pair in configuration.items():
                holders[pair] = holders.get(pair, 0) | 1 << place
        return Roster((*self.configurations, *added), holders)

    def first_place(self, query: Scope) -> int | None:
        """Of the earliest configuration that fits the query."""
        fitting = self._fitting(query)
        return (fitting & -fitting).bit_length() - 1 if fitting else None

    def newest_first(self, query: Scope) -> Iterable[Scope]:
        """The configurations that fit the query."""
        fitting = self._fitting(query)
        while fitting:
            place = fitting.bit_length() - 1
            yield self.configurations[place]
            fitting ^= 1 << place

    def _fitting(self, query: Scope) -> int:
        fitting = (1 << len(self)) - 1
        for key in CONFIGURATION_KEYS:
            if key in query:
                fitting &= self._holders.get((key, query[key]), 0)
        return fitting

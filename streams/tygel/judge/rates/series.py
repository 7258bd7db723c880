"""Numbers each rule's series, so that their state can live in arrays."""

import numpy as np

from tygel.detect.timeline import Ints
from tygel.events.types import CONFIGURATION_KEYS
from tygel.store.fold import STRATUM_KEYS
from tygel.store.numbering import Numbering


class Grouping:
    """Groups runs into series by some of their keys. A series' scope is its values for those keys."""

    def __init__(self, keys: tuple[str, ...], configurations: Numbering, strata: Numbering) -> None:
        self.keys = keys
        self.scopes: list[dict[str, str]] = []
        self.by_agent: dict[str | None, list[int]] = {}
        self._configurations = configurations
        self._strata = strata
        self._numbers: dict[tuple[str, ...], int] = {}
        self._of_member: Ints = np.empty(0, dtype=np.int64)

    def series_of(self, configuration: Ints, stratum: Ints) -> Ints:
        configurations, strata = self._configurations.keys, self._strata.keys
        if set(self.keys) <= set(CONFIGURATION_KEYS):
            return self._numbered(configurations)[configuration]
        if set(self.keys) <= set(STRATUM_KEYS):
            return self._numbered(strata)[stratum]
        pairs, of_row = np.unique(configuration * len(strata) + stratum, return_inverse=True)
        subjects = ({**strata[p % len(strata)], **configurations[p // len(strata)]} for p in pairs.tolist())
        return np.array([self._number(subject) for subject in subjects], dtype=np.int64)[of_row]

    def _numbered(self, members: list[dict[str, str]]) -> Ints:
        if new := members[len(self._of_member) :]:
            self._of_member = np.append(self._of_member, [self._number(subject) for subject in new])
        return self._of_member

    def find(self, scope: dict[str, str]) -> int | None:
        return self._numbers.get(tuple(scope[key] for key in self.keys)) if scope.keys() == set(self.keys) else None

    def _number(self, subject: dict[str, str]) -> int:
        values = tuple(subject[key] for key in self.keys)
        if values not in self._numbers:
            self._numbers[values] = len(self.scopes)
            self.scopes.append(dict(zip(self.keys, values, strict=True)))
            self.by_agent.setdefault(self.scopes[-1].get("agent"), []).append(self._numbers[values])
        return self._numbers[values]

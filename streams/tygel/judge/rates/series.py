"""Numbers configurations, strata and each rule's series, so that their state can live in arrays."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tygel.detect.timeline import Ints
from tygel.events.types import CONFIGURATION_KEYS
from tygel.store.fold import STRATUM_KEYS
from tygel.store.registry import Registry


class Numbering:
    """A registry's members, numbered in the order in which they joined."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.ids: list[int] = []
        self.keys: list[dict[str, str]] = []
        self.by_agent: dict[str, list[int]] = {}
        self._ids = pa.array([], pa.uint64())

    def numbers(self, ids: pa.ChunkedArray) -> Ints:
        """-1 for an id that is not registered."""
        self.catch_up()
        return np.asarray(pc.index_in(ids, self._ids).fill_null(-1), dtype=np.int64)

    def first_seen(self, number: int) -> float:
        return self.registry.first_seen[self.ids[number]] / 1e6

    def catch_up(self) -> None:
        members = self.registry.members
        if len(members) > len(self.ids):
            for member, keys in islice(members.items(), len(self.ids), None):
                self.by_agent.setdefault(keys["agent"], []).append(len(self.ids))
                self.ids.append(member)
                self.keys.append(keys)
            self._ids = pa.array(self.ids, pa.uint64())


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

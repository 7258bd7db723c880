"""Numbers configurations or strata, so that their state can live in arrays."""

from array import array

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Numbering:
    """A registry's members, numbered in the order in which they joined."""

    def __init__(self) -> None:
        self.ids = array("Q")
        self.keys: list[dict[str, str]] = []
        self.by_agent: dict[str, list[int]] = {}
        self._numbers: dict[int, int] = {}
        # The start of each one's first run, in microseconds since 1970.
        self._firsts = array("q")

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, member: int) -> bool:
        return member in self._numbers

    def keys_of(self, member: int) -> dict[str, str]:
        return self.keys[self._numbers[member]]

    def add(self, member: int, keys: dict[str, str], first: int) -> None:
        """Of a known member, only an earlier `first` is noted."""
        if (number := self._numbers.setdefault(member, len(self))) < len(self):
            self._firsts[number] = min(first, self._firsts[number])
            return
        self.ids.append(member)
        self.keys.append(keys)
        self.by_agent.setdefault(keys["agent"], []).append(number)
        self._firsts.append(first)

    def numbers(self, ids: pa.ChunkedArray) -> Ints:
        """-1 for an id that is not registered."""
        return np.asarray(pc.index_in(ids, pa.array(np.array(self.ids))).fill_null(-1), dtype=np.int64)

    def number_of(self, keys: dict[str, str]) -> int:
        return next(number for number in self.by_agent[keys["agent"]] if self.keys[number] == keys)

    def first_seen(self, number: int) -> float:
        return self._firsts[number] / 1e6

    @property
    def firsts(self) -> Ints:
        return np.array(self._firsts)

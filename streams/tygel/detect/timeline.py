"""Running sums over many series at once.

Each operation continues from a `Memory` and updates it, so a result does not depend on where the input was cut.
That is why a live judge, which gets a few rows at a time, agrees with a replay, which gets them all.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_BLOCK = 16
HUGE = 1e150


class Memory:
    """Named arrays with a row for each series, which grow as series appear."""

    def __init__(self) -> None:
        self._arrays: dict[str, Floats] = {}
        self._parts: dict[Hashable, Memory] = {}

    def part(self, name: Hashable) -> "Memory":
        if name not in self._parts:
            self._parts[name] = Memory()
        return self._parts[name]

    def __deepcopy__(self, _: object) -> "Memory":
        copy = Memory()
        copy._arrays = {name: array.copy() for name, array in self._arrays.items()}
        copy._parts = {name: part.__deepcopy__(None) for name, part in self._parts.items()}
        return copy

    def array(self, name: str, size: int, fill: float = 0, width: int | None = None) -> Floats:
        array = self._arrays.get(name)
        if array is None or len(array) < size:
            grown = np.full(size if width is None else (size, width), fill, dtype=np.float64)
            if array is not None:
                grown[: len(array)] = array
            array = self._arrays[name] = grown
        return array


class Timeline:
    """Points sorted by series and then by time. Series are small whole numbers."""

    def __init__(self, series: Ints, time: Ints, point_of_row: Ints | None = None) -> None:
        self.series = series
        self.time = time
        self.point_of_row = np.arange(len(series)) if point_of_row is None else point_of_row
        self.first: Flags = np.diff(series, prepend=-1) != 0
        self.starts: Ints = np.flatnonzero(self.first)
        self.ends: Ints = np.flatnonzero(np.diff(series, append=-1) != 0)
        self.present: Ints = series[self.starts]
        self.size = int(series[-1]) + 1 if len(series) else 0

    @classmethod
    def of_rows(cls, series: Ints, time: Ints) -> "Timeline":
        """Rows in any order. Those that share a series and a time become one point."""
        earliest = int(time.min())
        times, time_of_row = _distinct(time - earliest)
        points, point_of_row = _distinct(series * len(times) + time_of_row)
        series, place = np.divmod(points, len(times))
        return cls(series, times[place] + earliest, point_of_row)

    @cached_property
    def segment(self) -> Ints:
        """For each point, the place of its series in `present`."""
        return np.cumsum(self.first) - 1

    @cached_property
    def row_of_point(self) -> Ints:
        """One of each point's rows."""
        rows = np.empty(len(self.series), dtype=np.int64)
        rows[self.point_of_row] = np.arange(len(self.point_of_row))
        return rows

    def points_in(self, coarser: "Timeline") -> Ints:
        """For each point, the point that holds its rows in a timeline of the same rows."""
        return coarser.point_of_row[self.row_of_point]

    def sum_rows(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.point_of_row, values, len(self.series)).astype(np.float64, copy=False)

    def only(self, kept: Flags) -> "Timeline":
        return Timeline(self.series[kept], self.time[kept])

    def points_of(self, series: int) -> slice:
        return slice(*map(int, np.searchsorted(self.series, (series, series + 1))))

    def sum_before(self, values: Floats, memory: Memory, name: str) -> Floats:
        """At each point, the sum of the series' earlier values."""
        carried = memory.array(name, self.size)
        before = np.cumsum(values) - values
        # Rounding keeps a sum of whole numbers whole, whatever weights other series have added to the total.
        before = np.round(before + (carried[self.present] - before[self.starts])[self.segment], 6)
        carried[self.present] = before[self.ends] + values[self.ends]
        return before

    def previous(self, values: Floats, memory: Memory, name: str, fill: float = 0) -> Floats:
        carried = memory.array(name, self.size, fill)
        previous = np.empty(len(values))
        previous[1:] = values[:-1]
        previous[self.starts] = carried[self.present]
        carried[self.present] = values[self.ends]
        return previous

    def least_so_far(self, values: Floats, memory: Memory, name: str, fill: float) -> Floats:
        carried = memory.array(name, self.size, fill)
        # Complex numbers compare by their real part first, which restarts the minimum at each series.
        least: Floats = np.minimum.accumulate(-self.segment + 1j * values).imag
        least = np.minimum(least, carried[self.series])
        carried[self.present] = least[self.ends]
        return least

    def latest(self, marked: Flags, values: Floats, memory: Memory, name: str, fill: float) -> Floats:
        """`values` belong to the marked points. Each point gets that of its series' last mark so far."""
        carried = memory.array(name, self.size, fill)
        known = carried[self.series]
        known[marked] = values
        latest = known[np.maximum.accumulate(np.where(marked | self.first, np.arange(len(known)), 0))]
        carried[self.present] = latest[self.ends]
        return latest

    def births(self, memory: Memory) -> Floats:
        """At each point, the time of its series' first."""
        carried = memory.array("birth", self.size, np.inf)
        carried[self.present] = np.minimum(carried[self.present], self.time[self.starts])
        return carried[self.series]

    def census(self, memory: Memory) -> Floats:
        """At each point, how many series have been seen by then."""
        self.births(memory)
        births = memory.array("birth", self.size)
        return np.searchsorted(np.sort(births), self.time, side="right").astype(np.float64)

    def fading_sum(self, values: Floats, kept: Floats, memory: Memory, name: str) -> Floats:
        """At each point, its value plus the share `kept` of the sum at the point before."""
        carried, added = memory.array(name, self.size), values.copy()
        added[self.starts] += carried[self.present] * kept[self.starts]
        sums = solve(np.where(self.first, 0, kept)[:, None], added[:, None])[:, 0]
        carried[self.present] = sums[self.ends]
        return sums


def _distinct(numbers: Ints) -> tuple[Ints, Ints]:
    """The distinct ones in order, and the place of each among them. Small numbers need no sorting."""
    size = int(numbers.max()) + 1
    if size > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    seen = np.zeros(size, dtype=np.bool_)
    seen[numbers] = True
    return np.flatnonzero(seen), np.cumsum(seen)[numbers] - 1


def solve(factor: Floats, added: Floats) -> Floats:
    """`x[i] = factor[i] * x[i-1] + added[i]` for each column, a block at a time so that numpy does the looping."""
    length, width = factor.shape
    blocks = -(-length // _BLOCK)

    def by_step(values: Floats) -> Floats:
        padded = np.zeros((blocks * _BLOCK, width))
        np.minimum(values, HUGE, out=padded[:length])
        return np.ascontiguousarray(padded.reshape(blocks, _BLOCK, width).swapaxes(0, 1))

    factor, added = by_step(factor), by_step(added)
    for step in range(1, min(length, _BLOCK)):
        np.minimum(added[step] + factor[step] * added[step - 1], HUGE, out=added[step])
        np.minimum(factor[step] * factor[step - 1], HUGE, out=factor[step])
    if blocks > 1:
        added[:, 1:] += factor[:, 1:] * np.minimum(solve(factor[-1], added[-1])[:-1], HUGE)
    return added.swapaxes(0, 1).reshape(-1, width)[:length]

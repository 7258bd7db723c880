"""What each kind of rate rule holds a series against."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tygel.detect.baseline import healthy_rates
from tygel.detect.dispersion import dispersion_of
from tygel.detect.timeline import Floats, Memory, Timeline
from tygel.judge.rates.cells import CellReader, Cells
from tygel.policy.rates import DriftRule, LimitRule, RateRule


@dataclass(frozen=True)
class Expected:
    """For each cell. A `healthy` rate of 1 means that the cell cannot be judged."""

    healthy: Floats
    usual: Floats
    dispersion: Floats


class Reference(ABC):
    bucket_seconds: int

    @abstractmethod
    def expected(self, cells: Cells, n: Floats, k: Floats, memory: Memory) -> Expected:
        """Must rest on earlier buckets only."""

    @abstractmethod
    def clips(self, series: Timeline, n: Floats, memory: Memory) -> Floats:
        """For each bucket, as how many it counts when evidence is clipped."""

    @abstractmethod
    def compare(self, usual: float) -> str:
        """Ends a trigger's summary."""


class Limit(Reference):
    bucket_seconds = 5
    RUNS_PER_CLIP = 25

    def __init__(self, rule: LimitRule) -> None:
        self._rate = rule.max_rate

    def expected(self, cells: Cells, n: Floats, k: Floats, memory: Memory) -> Expected:
        rate = np.full(len(cells), self._rate)
        return Expected(rate, rate, np.ones(len(cells)))

    def clips(self, series: Timeline, n: Floats, memory: Memory) -> Floats:
        """A batch that starts all at once never fills five buckets, so a far larger one than usual counts as several."""
        buckets = series.sum_before(np.ones(len(n)), memory, "buckets")
        typical = series.sum_before(n, memory, "runs in buckets") / np.maximum(buckets, 1)
        return np.clip(n / np.maximum(self.RUNS_PER_CLIP, 2 * typical), 1, 8)

    def compare(self, usual: float) -> str:
        return f"the limit is {percent(usual)}"


class Drift(Reference):
    bucket_seconds = 300

    def __init__(self, rule: DriftRule, reader: CellReader) -> None:
        self._factor = rule.factor
        self._pools = reader.grouping(("agent", "environment") if "agent" in rule.keys else ())

    def expected(self, cells: Cells, n: Floats, k: Floats, memory: Memory) -> Expected:
        strata, pools = cells.timeline(None), cells.timeline(self._pools)
        dispersion = dispersion_of(strata, pools, n, k, memory)
        return Expected(*healthy_rates(strata, pools, n, k, dispersion, self._factor, memory), dispersion)

    def clips(self, series: Timeline, n: Floats, memory: Memory) -> Floats:
        return np.ones(len(n))

    def compare(self, usual: float) -> str:
        return f"the baseline for the same work is {percent(usual)}"


def reference_of(rule: RateRule, reader: CellReader) -> Reference:
    if isinstance(rule, LimitRule):
        return Limit(rule)
    if isinstance(rule, DriftRule):
        return Drift(rule, reader)
    raise TypeError(f"no reference for a {rule.kind} rule")


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"

"""Holds series against their baselines."""

from dataclasses import dataclass

import numpy as np

from tygel.detect.baseline import MIN_BASELINE_RUNS, Baseline
from tygel.detect.shiryaev_roberts import Tallies
from tygel.detect.timeline import Flags, Floats, Memory, Timeline

BUCKET_SECONDS = 300
# A release that is bad from its start needs three buckets and not five. Two would not outlast a ten-minute outage.
RELEASE_BUCKETS, BOOST = 3, 1.42
# A busy one does more harm meanwhile, and needs fewer still: two at twice this many runs each, one at eight times.
BUSY_RUNS, TWO_BUCKETS = 25, 1.5
# A batch is at least BUSY_RUNS in a bucket that follows this many without a run.
BATCH_GAP = 2


@dataclass(frozen=True)
class Judged:
    """Rows as evidence. Those that cannot be judged have no runs here."""

    n: Floats
    k: Floats
    healthy: Floats
    baseline: Baseline

    @classmethod
    def of(cls, n: Floats, k: Floats, baseline: Baseline, factor: float, pooled: bool, kept: Flags | bool) -> "Judged":
        healthy = healthy_rates(baseline.bound, baseline.usual, baseline.pool_runs, factor, pooled)
        judged = (healthy < 1) & kept
        return cls(n * judged, k * judged, healthy, baseline)


def healthy_rates(bound: Floats, usual: Floats, pool_runs: Floats, factor: float, pooled: bool) -> Floats:
    """1 for what cannot be judged."""
    enough = pooled | (pool_runs >= MIN_BASELINE_RUNS)
    return np.where(enough, np.minimum(1, np.maximum(factor * usual, bound)), 1)


def tallies_of(series: Timeline, rows: Judged) -> Tallies:
    n = series.sum_rows(rows.n)
    healthy, dispersion = (_mean(series, rows.n, values, n) for values in (rows.healthy, rows.baseline.dispersion))
    return Tallies(n, series.sum_rows(rows.k), healthy, np.maximum(1, dispersion), np.ones(len(n)))


def pooled_healthy(series: Timeline, agents: Timeline, rows: Judged, factor: float) -> Floats:
    """Each agent's baseline errs by itself, so their margins add up in squares. `agents` splits the series by agent."""
    n, baseline = series.sum_rows(rows.n), rows.baseline
    margins = agents.sum_rows(rows.n * np.maximum(baseline.bound - baseline.latest, 0))
    margin = np.sqrt(np.bincount(agents.points_in(series), margins**2, len(n))) / np.maximum(n, 1e-12)
    bound = _mean(series, rows.n, baseline.latest, n) + margin
    healthy: Floats = np.maximum(factor * _mean(series, rows.n, baseline.usual, n), bound)
    return healthy


def boosted_until(series: Timeline, n: Floats, width: int, memory: Memory) -> Floats:
    """For each point, when its series stops being a new release. One that had a baseline from its start is that."""
    born = series.births(memory)
    first = series.time == born
    until = born[first] + RELEASE_BUCKETS * width
    return series.latest(first, until * (n[first] > 0), memory, "boosted until", fill=0)


def runs_per_clip(series: Timeline, n: Floats, width: int, memory: Memory) -> Floats:
    """Where work comes in batches, each counts as two buckets. An outage can spoil one batch, but hardly two."""
    gap = series.time - series.previous(series.time.astype(np.float64), memory, "last bucket", fill=-np.inf)
    is_batch = (gap > BATCH_GAP * width) & (n >= BUSY_RUNS)
    after_batch = series.previous(is_batch.astype(np.float64), memory, "batch") > 0
    return np.where(is_batch & after_batch, n / 2, np.inf)


def _mean(series: Timeline, n: Floats, values: Floats, runs: Floats) -> Floats:
    return series.sum_rows(n * values) / np.maximum(runs, 1e-12)

"""The highest rate that is still healthy for each kind of work, learnt from the buckets before."""

import numpy as np
from scipy.special import betaincinv

from tygel.detect.timeline import Floats, Memory, Timeline

MIN_BASELINE_RUNS = 200
MIN_STRATUM_RUNS = 10
# The baseline is looked at again each time it has grown this much.
GROWTH = 1.5
POOL_RISK = 1e-5 / 6
STRATUM_RISK = 0.01


def healthy_rates(
    strata: Timeline, pools: Timeline, n: Floats, k: Floats, dispersion: Floats, factor: float, memory: Memory
) -> tuple[Floats, Floats]:
    """For each row: its stratum's highest healthy rate (1 if it has no baseline yet), and the baseline's own rate.

    A pool is the strata that share one estimate of how far the whole baseline may be off.
    The rate only ever tightens, so a slow regression cannot raise its own limit.
    """
    a_row = np.empty(len(strata.series), dtype=np.int64)
    a_row[strata.point_of_row] = np.arange(len(n))
    pool = pools.point_of_row[a_row]
    runs, bad = (strata.sum_before(strata.sum_rows(v), memory, name) for name, v in (("runs", n), ("bad", k)))
    pool_runs = pools.sum_before(pools.sum_rows(n), memory, "pool runs")[pool]
    pool_bad = pools.sum_before(pools.sum_rows(k), memory, "pool bad")[pool]

    enough = (runs >= MIN_STRATUM_RUNS) & (pool_runs >= MIN_BASELINE_RUNS)
    stage = np.where(enough, 1 + _stage(runs / MIN_STRATUM_RUNS) + _stage(pool_runs / MIN_BASELINE_RUNS), 0)
    due = stage > strata.previous(stage, memory, "stage")

    spread = dispersion[a_row][due]
    rate, pool_rate = bad[due] / runs[due], pool_bad[due] / pool_runs[due]
    pool_bound = _upper_bound(pool_bad[due], pool_runs[due], spread, POOL_RISK)
    scaled = np.where(pool_rate > 0, rate * np.maximum(factor, pool_bound / np.maximum(pool_rate, 1e-12)), pool_bound)
    bound = np.minimum(1, np.maximum(scaled, _upper_bound(bad[due], runs[due], spread, STRATUM_RISK)))

    tightest = strata.only(due).least_so_far(bound, memory, "tightest", fill=1)
    tightened = due.copy()
    tightened[due] = bound <= tightest
    healthy = strata.latest(due, tightest, memory, "healthy", fill=1)
    usual = strata.latest(tightened, rate[tightened[due]], memory, "usual", fill=0)
    return healthy[strata.point_of_row], usual[strata.point_of_row]


def _stage(growth: Floats) -> Floats:
    stage: Floats = np.floor(np.log(np.maximum(growth, 1)) / np.log(GROWTH) + 1e-9)
    return stage


def _upper_bound(bad: Floats, runs: Floats, dispersion: Floats, risk: float) -> Floats:
    """Clopper-Pearson, on as many independent runs as these are worth."""
    good = np.maximum(runs - bad, 1e-9)
    return np.asarray(betaincinv(np.maximum(bad, 0) / dispersion + 1, good / dispersion, 1 - risk), dtype=np.float64)

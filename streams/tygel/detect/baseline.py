"""How high the rate of each kind of work may be without anything having changed, learnt from the buckets before.

The estimate takes in every bucket as it passes, so one that starts too low corrects itself before it can give much
evidence, and needs only a small margin. A ceiling, which has a large margin and never rises, keeps a slow regression
from raising its own limit.

Work nests: a pool (an agent) holds tasks, and a task holds strata (its tenants). While the mix is like the
baseline's, the errors of the strata's estimates cancel, so only the pool's own error needs a margin, however many
strata there are. Work whose share surges gets a margin of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tygel.detect.bursts import rare_bursts
from tygel.detect.dispersion import dispersion_of
from tygel.detect.intervals import upper_bound
from tygel.detect.timeline import Flags, Floats, Ints, Memory, Timeline

MIN_BASELINE_RUNS = 200
# Series that pool many agents can use baselines that are too small to judge one agent by.
MIN_POOLED_RUNS = 40
# In standard errors.
SURGE_MARGIN = 1
# A ceiling is worked out again each time its runs have grown this much.
GROWTH = 1.5
# The chance that a ceiling is too low. A pool's is this share of its yearly budget, within these limits.
RISK_SHARE, RISKS = 0.001, (1e-9, 1e-4)
STRATUM_RISK = 5e-4
# An estimate leans on that of the level above, as if by this many bad runs.
PRIOR = 1.0
# The present mix is that of about this many of the pool's latest runs.
RECENT_RUNS = 400
# Work that is so little known that its bound is this many times the ordinary one would only dilute the evidence.
VAGUE = 2.5
# Near a rate of 1 the errors do not cancel: estimates that are too high reach 1 and drop out, and the low ones stay.
# So if a pool's rate is past the first of these, or may be past the second, only work with a low ceiling is judged.
HIGH_RATE, HIGH_BOUND, LOW_CEILING = 0.7, 0.9, 0.5


@dataclass(frozen=True)
class Baseline:
    """For each row."""

    # 1 where the row cannot be judged.
    bound: Floats
    # The rate from before anything that looks like a regression, and the running estimate.
    usual: Floats
    latest: Floats
    dispersion: Floats
    pool_runs: Floats


@dataclass(frozen=True)
class _Past:
    """For each point of a timeline, its series' earlier runs. The calm ones leave out rare bursts."""

    line: Timeline
    size: Floats
    runs: Floats
    bad: Floats
    calm_runs: Floats
    calm_bad: Floats
    dispersion: Floats

    @classmethod
    def of(cls, line: Timeline, counts: Sequence[Floats], dispersion: Floats, memory: Memory) -> "_Past":
        sums = [line.sum_rows(values) for values in counts]
        runs, bad, calm_runs, calm_bad = (line.sum_before(v, memory, str(i)) for i, v in enumerate(sums))
        return cls(line, sums[0], runs, bad, calm_runs, calm_bad, dispersion[line.row_of_point])

    def with_margin(self, errors: float) -> Floats:
        """The calm rate, with one more bad run and this many standard errors."""
        spread = np.sqrt(self.dispersion * (self.calm_bad + self.dispersion))
        extra = errors * spread + (1 + errors**2 / 3) * self.dispersion
        rate: Floats = np.minimum(1, (self.calm_bad + extra) / np.maximum(self.calm_runs, 1e-9))
        return rate


@dataclass(frozen=True)
class _Estimate:
    """For each point of a timeline."""

    line: Timeline
    # The rate of all earlier runs, and that rate with its share of the pool's small and large margins.
    rate: Floats
    lenient: Floats
    cautious: Floats
    usual: Floats
    bound: Floats


def baseline_of(levels: Sequence[Timeline], n: Floats, k: Floats, alarms_per_year: float, memory: Memory) -> Baseline:
    """`levels` are timelines of the same rows: the pools first, then ever finer kinds of work."""
    pools, strata = levels[0], levels[-1]
    calm = ~rare_bursts(strata, pools, n, k, memory.part("bursts"))
    counts = (n, k, n * calm, k * calm)
    dispersion = dispersion_of(strata, pools, counts[2], counts[3], memory.part("dispersion"))
    pool = _Past.of(pools, counts, dispersion, memory.part("pool"))
    risk = np.clip(RISK_SHARE * alarms_per_year / pools.census(memory), *RISKS)
    estimate = whole = _of_pool(pool, risk, memory.part("pool"))
    high = (whole.rate > HIGH_RATE) | (whole.cautious > HIGH_BOUND)
    for depth, line in enumerate(levels[1:]):
        own = memory.part(f"level {depth}")
        estimate = _within(estimate, _Past.of(line, counts, dispersion, own), pool, high, own)
    row, pool_row = strata.point_of_row, pools.point_of_row
    bound, usual = estimate.bound[row], estimate.usual[row]
    bound[(bound > VAGUE * np.maximum(usual, whole.bound[pool_row])) | (pool.runs[pool_row] < MIN_POOLED_RUNS)] = 1
    return Baseline(bound, usual, estimate.rate[row], dispersion, pool.runs[pool_row])


def _of_pool(pool: _Past, risk: Floats, memory: Memory) -> _Estimate:
    line, stage = pool.line, _stage(pool.runs)
    due = stage > line.previous(stage, memory, "stage")
    bound = upper_bound(pool.calm_bad[due], pool.calm_runs[due], pool.dispersion[due], risk[due])
    rate, lenient = pool.calm_bad / np.maximum(pool.calm_runs, 1e-9), pool.with_margin(0)
    return _Estimate(line, rate, lenient, line.latest(due, bound, memory, "cautious", fill=1), rate, lenient)


def _within(above: _Estimate, past: _Past, pool: _Past, high: Flags, memory: Memory) -> _Estimate:
    line = past.line
    parent, in_pool = line.points_in(above.line), line.points_in(pool.line)
    parent_rate, parent_lenient = above.rate[parent], above.lenient[parent]
    ratio = (past.calm_bad + PRIOR) / (past.calm_runs * parent_rate + PRIOR)
    rate, lenient, cautious = (np.minimum(1, ratio * v) for v in (parent_rate, parent_lenient, above.cautious[parent]))

    stage = _stage(past.runs) + _stage(pool.runs)[in_pool]
    due = stage > line.previous(stage, memory, "stage")
    bound_now = np.maximum(
        cautious[due], upper_bound(past.bad[due], past.runs[due], past.dispersion[due], STRATUM_RISK)
    )
    tightest = line.only(due).least_so_far(bound_now, memory, "tightest", fill=1)
    tightened = due.copy()
    tightened[due] = bound_now <= tightest
    usual = line.latest(tightened, rate[tightened], memory, "usual", fill=0)
    margin = (bound_now[tightened[due]] - rate[tightened]) / np.sqrt(past.dispersion[tightened])
    # The first ceilings are set before anyone knows how much the rate varies by the hour.
    ceiling = usual + np.sqrt(past.dispersion) * line.latest(tightened, margin, memory, "margin", fill=1)

    # Where the level above has widened its bound for a surge, this one widens with it.
    widened = lenient * np.maximum(1, above.bound[parent] / parent_lenient)
    widened += _surge(past, pool, in_pool, memory) * np.maximum(0, past.with_margin(SURGE_MARGIN) - widened)
    bound = np.where(high[in_pool], np.where(ceiling < LOW_CEILING, ceiling, 1), np.minimum(ceiling, widened))
    return _Estimate(line, rate, lenient, cautious, np.minimum(usual, rate), bound)


def _surge(past: _Past, pool: _Past, in_pool: Ints, memory: Memory) -> Floats:
    """From 0, while the work's share of recent runs is no more than its share of the baseline, up to 1."""
    line, pool_runs, pool_size = past.line, pool.runs[in_pool], pool.size[in_pool]
    kept = np.exp((line.previous(pool_runs + pool_size, memory, "pool runs") - pool_runs - pool_size) / RECENT_RUNS)
    recent = line.fading_sum(past.size, kept, memory, "recent")
    # Runs in one bucket do not fade, so a large bucket holds more than RECENT_RUNS.
    pool_recent = np.minimum(pool_runs + pool_size, np.maximum(RECENT_RUNS + pool_size / 2, pool_size))
    expected = pool_recent * past.runs / np.maximum(pool_runs, 1e-9)
    surge: Floats = np.clip((recent - 1.2 * expected - 2 * np.sqrt(expected) - 1.5) / (0.8 * expected + 2), 0, 1)
    return surge


def _stage(runs: Floats) -> Floats:
    """Goes up by one at MIN_BASELINE_RUNS, and at each further or earlier GROWTH down to a single run."""
    stage: Floats = np.floor(np.log(np.maximum(runs, 1) / MIN_BASELINE_RUNS) / np.log(GROWTH) + 1e-9) + 15
    return stage

"""Compares a configuration with those that do the same work at the same time.

Given how many runs went bad on both sides, the canary's share of them should be no more than its share of the runs.
That holds whatever the rate is, so it needs no baseline, and an outage that hits both sides is no evidence.
"""

import numpy as np

from tygel.detect.timeline import Floats, Ints


def controls_of(work: Ints, birth: Floats, n: Floats, k: Floats) -> tuple[Floats, Floats]:
    """For each row, n and k of the other rows of the same `work` whose configurations are no younger."""
    order = np.lexsort((birth, work))
    work, birth = work[order], birth[order]
    ends = np.flatnonzero((np.diff(work, append=-1) != 0) | (np.diff(birth, append=-1) != 0))
    first, last = np.searchsorted(work, work), ends[np.searchsorted(ends, np.arange(len(work)))]

    def others(values: Floats) -> Floats:
        through, sums = np.append(0, np.cumsum(values[order])), np.empty(len(values))
        sums[order] = through[last + 1] - through[first]
        return np.round(sums - values, 6)

    return others(n), others(k)


def as_trials(n: Floats, k: Floats, control_n: Floats, control_k: Floats, factor: float) -> tuple[Floats, ...]:
    """For each row: the bad runs of both sides, the canary's, and the highest healthy chance that one is its."""
    compared = (control_n > 0) & (n > 0)
    return (k + control_k) * compared, k * compared, factor * n / np.maximum(factor * n + control_n, 1e-12)

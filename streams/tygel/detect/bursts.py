"""Buckets in which far more runs went bad than usual: one agent's rare bursts, and outages that hit many at once."""

from collections.abc import Sequence

import numpy as np

from tygel.detect.timeline import Flags, Floats, Memory, Timeline

# Shares of a bucket's runs, over and above those that are usually bad.
BURST_EXCESS = 0.3
OUTAGE_EXCESS = 0.2
# Bursts stop being rare past this many buckets, plus this share of all buckets.
RARE_BUCKETS, RARE_SHARE = 3, 0.01
OUTAGE_AGENTS, OUTAGE_SHARE = 3, 0.5
# A configuration has proved itself once this many of its runs were, on the whole, as usual.
PROOF_RUNS = 10


def rare_bursts(strata: Timeline, pools: Timeline, n: Floats, k: Floats, memory: Memory) -> Flags:
    """For each row. A baseline that took these in would excuse a regression; frequent ones are part of the work."""
    runs = strata.sum_before(strata.sum_rows(n), memory, "runs")[strata.point_of_row]
    bad = strata.sum_before(strata.sum_rows(k), memory, "bad")[strata.point_of_row]
    size, expected = pools.sum_rows(n), pools.sum_rows(n * np.where(runs > 0, bad / np.maximum(runs, 1e-9), 1))
    excess = pools.sum_rows(k) - expected
    burst = excess > np.maximum(BURST_EXCESS * size, 4 * np.sqrt(expected + 1))
    allowed = RARE_BUCKETS + RARE_SHARE * pools.sum_before(np.ones(len(size)), memory, "buckets")
    rare: Flags = burst & (pools.sum_before(burst.astype(np.float64), memory, "bursts") + 1 <= allowed)
    return rare[pools.point_of_row]


def outages(
    configurations: Timeline, groups: Sequence[tuple[Timeline, Timeline]], n: Floats, excess: Floats, memory: Memory
) -> Flags:
    """For each row: whether most agents of one of its groups went bad in its bucket, though they had changed nothing.

    `excess` is a row's bad runs less the usual. A group is a timeline, paired with one that splits it by agent.
    A configuration that has been bad from its start is no witness, so a bad release to all agents is no outage.
    """
    runs = configurations.sum_before(configurations.sum_rows(n), memory, "runs")
    too_many = configurations.sum_before(configurations.sum_rows(excess), memory, "excess")
    unproved = (runs < PROOF_RUNS) | (too_many > runs * OUTAGE_EXCESS / 2)
    proved = configurations.least_so_far(unproved.astype(np.float64), memory, "unproved", fill=1) == 0
    witnessed = excess * proved[configurations.point_of_row]
    found = np.zeros(len(n), dtype=np.bool_)
    for group, agents in groups:
        size, in_group = agents.sum_rows(n), agents.points_in(group)
        active = np.bincount(in_group, size > 0, len(group.series))
        hit = np.bincount(in_group, agents.sum_rows(witnessed) > OUTAGE_EXCESS * size, len(group.series))
        # In slow traffic most agents have no failure to show in a bucket, but their runs together do.
        share = np.bincount(in_group, agents.sum_rows(witnessed) / np.maximum(size, 1e-9), len(group.series))
        widespread = (hit >= OUTAGE_SHARE * active) | ((hit >= active / 5) & (share >= OUTAGE_EXCESS * active))
        found |= ((hit >= OUTAGE_AGENTS) & widespread)[group.point_of_row]
    return found

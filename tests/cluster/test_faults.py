"""The short form of `python -m benchmarks.faults`."""

import pytest

from benchmarks.faults.cluster import Cluster
from benchmarks.faults.faults import FAULTS
from benchmarks.faults.suite import strike, verify


@pytest.mark.timeout(900)
def test_two_workers_keep_exact_counts_and_one_trigger_for_each_breach_through_every_fault(tmp_path):
    with Cluster(tmp_path) as cluster:
        struck = dict(strike(cluster.start(), FAULTS, events=9_000, outage=2))
        verify(cluster, FAULTS)
    assert len(struck) == len(FAULTS)

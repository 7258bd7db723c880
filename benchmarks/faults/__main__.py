"""python -m benchmarks.faults [--events N] [--outage SECONDS]. It takes about six minutes, and fails on any loss."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.faults.cluster import Cluster
from benchmarks.faults.faults import FAULTS
from benchmarks.faults.suite import strike, verify
from benchmarks.measure import peak_megabytes, print_table

TAKEOVER_SECONDS = 30

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--events", type=int, default=1_000_000)
parser.add_argument("--outage", type=float, default=60, help="how long ClickHouse is away")
parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the data")
asked = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="tygel-faults-") as scratch, Cluster(asked.keep or Path(scratch)) as cluster:
    struck = strike(cluster.start(), FAULTS, asked.events, asked.outage)
    print_table(["Fault", "Breach to hook, s"], ((name.replace("_", " "), f"{took:.1f}") for name, took in struck))
    repeats = verify(cluster, FAULTS)
    assert max(cluster.takeovers) < TAKEOVER_SECONDS, f"seconds to take over: {cluster.takeovers}"
    runs = sum(count["runs"] for count in cluster.runs.values())
    peak = max(peak_megabytes(worker.process.pid) for worker in cluster.workers)
    print_table(
        ["Events", "Runs", "Counts", "Triggers for each breach", "Repeated hook messages", "A worker's peak, MB"],
        [[f"{asked.events:,}", f"{runs:,}", "exact", 1, repeats, f"{peak:.0f}"]],
    )

"""What a worker costs while nothing happens, and how long it takes to be ready again after kill -9.

python -m benchmarks.idle [--seconds N]. It first stores a simulated fleet's events, so that it has something to hold.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fleet import fleet_lines
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.rig import Rig
from tests.support.server import Server, eventually

EVENTS = 5_000
SETTLING_SECONDS = 15


def measure(name, workers, seconds):
    worker = workers[0]
    worker.send(*fleet_lines(EVENTS, per_second=1))
    eventually(lambda: worker.listed("configurations"), every=0.5)
    time.sleep(SETTLING_SECONDS)
    before = [cpu_seconds(each.process.pid) for each in workers]
    time.sleep(seconds)
    share = max(cpu_seconds(each.process.pid) - spent for each, spent in zip(workers, before, strict=True)) / seconds
    worker.kill()
    began = time.monotonic()
    worker.start()
    return name, f"{100 * share:.1f}", f"{time.monotonic() - began:.1f}", f"{cpu_seconds(worker.process.pid):.1f}"


def rows(folder, seconds):
    with ExitStack() as stack:
        stack.callback((alone := Server(folder / "alone")).kill)
        yield measure("one worker, embedded store", [alone.start()], seconds)
    for clustered in (False, True):
        with Rig(folder / f"rig-{clustered}") as rig:
            yield measure(f"{rig.start(clustered).name}, Kafka", rig.workers, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tygel-idle-") as scratch:
        headers = ["Set-up", "A worker when idle, % of a core", "Ready after kill -9, s", "CPU to get there, s"]
        print_table(headers, rows(Path(scratch), asked.seconds))

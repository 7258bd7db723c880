"""A healthy simulated fleet sends bursts through Kafka for half an hour. Nobody should be revoked, and nothing grow.

python -m benchmarks.soak [--minutes N] [--rate N] [--trace FILE] [--cluster]. A trace is a CSV file, gzipped or not,
with a TIMESTAMP for each request, such as the Azure Public Dataset's LLM inference traces. Its requests in each second
are scaled to the mean rate. Without one, the bursts are simulated too. The default rules judge.
"""

import argparse
import csv
import gzip
import itertools
import math
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks.fleet import fleet_lines
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.rig import Rig
from tests.support.events import event, texts
from tests.support.server import eventually
from tygel.clock import wall_clock

AGENTS = 200
HEARTBEAT_SECONDS = 20
LINES_PER_RECORD = 20
SAMPLES = 15


def traced_shape(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt") as text:
        seconds = Counter(int(datetime.fromisoformat(row["TIMESTAMP"]).timestamp()) for row in csv.DictReader(text))
    return [seconds[second] for second in range(min(seconds), max(seconds) + 1)]


def simulated_shape():
    """A slow swell, with seconds that range from nearly nothing to several times the mean."""
    chance = random.Random(0)
    return [(1 + 0.4 * math.sin(second / 100)) * chance.gammavariate(3, 1) for second in range(3600)]


def feed(topics, shape, rate, seconds):
    """Yields after each second, with the events and the runs that have been sent so far."""
    scale, began, events, runs = rate * len(shape) / sum(shape), time.monotonic(), 0, 0
    with closing(topics.producer()) as producer:
        for second, weight in zip(range(seconds), itertools.cycle(shape)):
            count = round(weight * scale)
            lines = list(fleet_lines(count, max(1, count), AGENTS, seed=second))
            runs += sum(b'"agent_run"' in line for line in lines)
            beating = range(second % HEARTBEAT_SECONDS, AGENTS, HEARTBEAT_SECONDS)
            lines += texts(event("heartbeat", wall_clock(), agent=f"agent-{number}") for number in beating)
            events += len(lines)
            for start in range(0, len(lines), LINES_PER_RECORD):
                time.sleep(max(0, began + second + start / len(lines) - time.monotonic()))
                producer.send(topics.names[0], b"\n".join(lines[start : start + LINES_PER_RECORD]))
            yield events, runs
        producer.flush()


def active_parts(folder):
    """The most in any one table. Read from the parts' names, since an embedded store has no port to ask at."""
    blocks = defaultdict(list)
    [store] = [*folder.glob("worker-0/data/clickhouse/store"), *folder.glob("clickhouse/data/store")]
    for part in store.glob("*/*/*_*_*_*"):
        partition, first, last, *_ = part.name.split("_")
        if first.isdecimal():
            blocks[part.parent, partition].append((int(first), -int(last)))
    active = Counter()
    for (table, _), ranges in blocks.items():
        active[table] += len(set(itertools.accumulate((-last for _, last in sorted(ranges)), max)))
    return max(active.values())


def soak(rig, shape, rate, seconds):
    """Returns whether the counts were exact and nobody was revoked."""
    sent = (0, 0)

    def samples():
        nonlocal sent
        parts, sampled_at, spent = 0, time.monotonic(), sum(map(cpu_seconds, rig.pids))
        for second, sent in enumerate(feed(rig.topics, shape, rate, seconds), 1):
            if not second % 5:
                parts = max(parts, active_parts(rig.folder))
            if not second % max(5, seconds // SAMPLES):
                now, used = time.monotonic(), sum(map(cpu_seconds, rig.pids))
                memory = max(psutil.Process(pid).memory_info().rss for pid in rig.pids) / 2**20
                cores = (used - spent) / (now - sampled_at)
                yield f"{second / 60:.1f}", f"{sent[0]:,}", f"{memory:.0f}", parts, f"{cores:.2f}"
                parts, sampled_at, spent = 0, now, used

    print_table(["Minute", "Events", "A worker's memory, MB", "Most active parts in a table", "Cores"], samples())
    worker = rig.workers[0]
    eventually(lambda: not rig.topics.uncommitted(), 180, every=1)
    eventually(lambda: sum(row["runs"] for row in worker.listed("configurations")) == sent[1], 180, every=1)
    responses = Counter(trigger["response"] for trigger in worker.listed("triggers"))
    print_table(
        ["Set-up", "Runs", "Counts", "False revocations", "Alerts"],
        [[rig.name, f"{sent[1]:,}", "exact", responses["revoke"], responses["alert"]]],
    )
    return not responses["revoke"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=2_000, help="events a second, on average")
    parser.add_argument("--trace", type=Path, help="a CSV file whose TIMESTAMP column shapes the bursts")
    parser.add_argument("--cluster", action="store_true", help="two workers and the tests' front over chDB")
    asked = parser.parse_args()
    bursts = traced_shape(asked.trace) if asked.trace else simulated_shape()
    with tempfile.TemporaryDirectory(prefix="tygel-soak-") as scratch, Rig(Path(scratch)) as started:
        sys.exit(not soak(started.start(asked.cluster), bursts, asked.rate, round(60 * asked.minutes)))

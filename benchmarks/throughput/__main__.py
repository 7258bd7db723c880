"""Each pipeline reads one backlog from a real Kafka node, an event to a record, into its own embedded ClickHouse.

Events per second run from the first event until the last is stored. So does a peer's CPU time. Tygel runs
`tygel serve` with the default rules, and its CPU time runs on until every run is counted and judged. CPU time is the
whole process's, ClickHouse included; the broker's is left out. Rounds alternate between the pipelines, and the median
is reported. The Faust agent would need minutes for each million, so it stops after 150,000. The events are simulated.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fleet import fleet_lines
from benchmarks.measure import cpu_seconds, peak_megabytes, print_table
from tests.support.kafka import Kafka, Topics
from tests.support.server import ROOT, Server, environment, eventually

PATIENCE_SECONDS = 900
FAUST_EVENTS = 150_000


@dataclass(frozen=True)
class Cost:
    events: int
    seconds: float
    cpu_seconds: float
    megabytes: float


def run_peer(python, module, topics, file, events, folder):
    settings = {"BROKER": topics.kafka.address, "TOPIC": topics.names[0], "GROUP": folder.name, "FILE": str(file)}
    env = environment(**settings, FOLDER=str(folder), EXPECTED=str(events))
    command = [python, "-m", f"benchmarks.throughput.{module}"]
    with subprocess.Popen(command, cwd=ROOT, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def reached(word):
            # Faust writes a banner that ends in no newline.
            if not any(line.endswith(word + "\n") for line in peer.stdout):
                raise SystemExit(f"{module} ended early")
            return time.monotonic(), cpu_seconds(peer.pid)

        try:
            (began, spent), (ended, spent_at_end) = reached("began"), reached("done")
            return Cost(events, ended - began, spent_at_end - spent, peak_megabytes(peer.pid))
        finally:
            peer.kill()


def run_tygel(topics, events, runs, folder):
    topics.group = folder.name
    server = Server(folder, env={**topics.env, "TYGEL_KAFKA_GROUP": topics.group})

    def looks():
        return server.metric("tygel_look_seconds_count", look="thorough")

    def await_look():
        before = looks()
        eventually(lambda: looks() > before, PATIENCE_SECONDS, every=1)

    try:
        pid = server.start().process.pid
        # Read last, so that no event is credited whose time was not counted.
        began, spent, early = time.monotonic(), cpu_seconds(pid), server.metric("tygel_events_accepted_total")
        eventually(lambda: not topics.uncommitted(), PATIENCE_SECONDS, every=0.25)
        seconds = time.monotonic() - began
        for _ in range(2):
            await_look()
            cost = Cost(events - early, seconds, cpu_seconds(pid) - spent, peak_megabytes(pid))
            if sum(configuration["runs"] for configuration in server.listed("configurations")) == runs:
                return cost
        raise SystemExit("Tygel's count of runs is wrong")
    finally:
        server.kill()


def measure(asked, scratch):
    lines = list(fleet_lines(asked.events, asked.per_second))
    runs = sum(b'"agent_run"' in line for line in lines)
    file = scratch / "events.jsonl"
    file.write_bytes(b"\n".join(lines) + b"\n")
    with Kafka(scratch / "kafka") as kafka:
        topics = Topics(kafka).create()
        with closing(topics.producer()) as producer:
            for number, line in enumerate(lines):
                producer.send(topics.names[0], line, partition=number // 100 % topics.partitions)
        peer, first = (topics, file, len(lines)), min(len(lines), FAUST_EVENTS)
        pipelines = {
            "Tygel, judging": lambda folder: run_tygel(topics, len(lines), runs, folder),
            "Quix Streams": lambda folder: run_peer(asked.quix_python, "quix_peer", *peer, folder),
            "Faust agent": lambda folder: run_peer(sys.executable, "faust_peer", topics, file, first, folder),
            "ClickHouse parsing alone": lambda folder: run_peer(sys.executable, "ceiling", *peer, folder),
        }
        costs = defaultdict(list)
        for round_number in range(asked.rounds):
            for number, (name, pipeline) in enumerate(pipelines.items()):
                if not asked.only or name.split()[0].strip(",").lower() in asked.only:
                    costs[name].append(pipeline(scratch / f"pipeline-{number}-{round_number}"))
    print(f"{len(lines):,} events of {file.stat().st_size // len(lines)} bytes, {asked.rounds} rounds\n")
    return costs


def row(name, costs, tygel):
    def rates(costs):
        return [cost.events / cost.cpu_seconds for cost in costs]

    median = statistics.median
    return [
        name,
        f"{median(rates(costs)):,.0f}",
        f"{min(rates(costs)):,.0f} to {max(rates(costs)):,.0f}",
        f"{median(cost.events / cost.seconds for cost in costs):,.0f}",
        f"{median(cost.megabytes for cost in costs):,.0f}",
        f"{median(rates(tygel)) / median(rates(costs)):.2f}×",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--per-second", type=float, default=1000, help="the fleet's pace in event time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="*", choices=["tygel", "quix", "faust", "clickhouse"])
    parser.add_argument("--quix-python", default=ROOT / ".venv-quix" / "bin" / "python")
    with tempfile.TemporaryDirectory() as scratch:
        measured = measure(parser.parse_args(), Path(scratch))
    headers = ["Pipeline", "Events per CPU-second", "Range", "Events per second", "Peak MB", "Tygel ÷ this, by CPU"]
    print_table(headers, (row(name, costs, next(iter(measured.values()))) for name, costs in measured.items()))

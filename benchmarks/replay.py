"""`tygel replay` under the default rules, start-up included, beside `json.loads` alone on the same lines."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.fleet import fleet_lines
from benchmarks.measure import print_table
from tests.support.server import TYGEL, environment


def measure(events: int, per_second: float, folder: Path) -> list[str]:
    file = folder / "events.jsonl"
    parsing = 0.0
    with file.open("wb") as stream:
        stream.writelines(line + b"\n" for line in fleet_lines(events, per_second))
    with file.open() as stream:
        while lines := stream.readlines(1 << 24):
            began = time.perf_counter()
            for line in lines:
                json.loads(line)
            parsing += time.perf_counter() - began

    began = time.perf_counter()
    process = subprocess.Popen([*TYGEL, "replay", file, "--json"], env=environment(), stdout=subprocess.PIPE)
    result = json.load(process.stdout)
    *_, usage = os.wait4(process.pid, 0)
    took = time.perf_counter() - began
    if result["accepted"] != events:
        raise SystemExit(f"replay accepted {result['accepted']} of {events}")
    figures = (f"{parsing:.2f}", f"{took:.1f}", f"{took / parsing:.1f}×", f"{usage.ru_utime + usage.ru_stime:.1f}")
    return [
        f"{events:,}",
        f"{events / per_second / 3600:.1f} h",
        *figures,
        f"{usage.ru_maxrss / 1024:,.0f}",
        str(len(result["triggers"])),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int, nargs="*", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--per-second", type=float, default=24, help="the fleet's pace in event time")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        headers = ["Events", "Span", "`json.loads`, s", "Replay, s", "Ratio", "CPU-s", "Peak MB", "Triggers"]
        print_table(headers, (measure(events, asked.per_second, Path(scratch)) for events in asked.events))

"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import psutil


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:4])


def peak_megabytes(pid: int) -> float:
    """The most resident memory that the process has had. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def median_seconds(work: Callable[[], object], times: int = 5) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(times))

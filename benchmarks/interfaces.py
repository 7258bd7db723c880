"""How long a person waits for each page, GET route and command, on a small and a large store of simulated runs.

Each store is filled by `benchmarks.stored`, and gets its triggers from succeeded injections that are sent over HTTP.
A figure is the median wall time of `--times` calls, after one to warm up, on an embedded server that has settled.
In brackets is the CPU time, in steps of 10 ms: the server's, with its judging meanwhile, plus a command's own.
A command runs once, and its time includes starting Python.
The routes come from /openapi.json, so a new one is timed or stops this.
Start-up ends when /readyz answers 200, and a restart follows SIGTERM. Idle is with no events and no requests.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from benchmarks.measure import cpu_seconds, median_seconds, peak_megabytes, print_table
from benchmarks.stored import AGENTS
from tests.support.events import hijack, run, write_lines
from tests.support.server import ROOT, Server, environment, eventually, tygel
from tygel.clock import wall_clock
from tygel.serve.term import LONGEST_REST, THOROUGH

POLICY = "rules: [{name: hijacked, by: [agent, environment, tenant, prompt_version]}]"
IDLE_SECONDS, SETTLING_SECONDS = 10, 180
# `{agent}`, `{trigger}` and `{run}` stand for one of each that the store has.
PAGES = (
    "/",
    "/?period=30d",
    "/agent?name={agent}",
    "/agent?name={agent}&period=30d",
    "/compare?agent={agent}&prompt_version=p-1&was_prompt_version=p-0",
    "/triggers",
    "/triggers/{trigger}",
    "/decisions",
    "/threats",
    "/threats?period=30d",
    "/finding?result=blocked&pattern_id=ignore-previous",
    "/control",
    "/run?id={run}",
)
PATH_PARAMETERS = {"id": "{trigger}", "trigger_id": "{trigger}", "run_id": "{run}"}
QUERIES = {"/v1/autonomy": "?agent={agent}", "/v1/comparison": "?a={agent},prompt=p-0&b=prompt=p-1"}
READING_COMMANDS = (
    "--help",
    "status",
    "status {agent}",
    "explain {trigger}",
    "drain {trigger}",
    "compare {agent},prompt=p-0 prompt=p-1",
    "gate {agent}",
    "evaluations",
    "canaries",
    "reviews",
    "audit verify",
    "export --since 10m",
    "policy check",
    "policy init",
    "simulate --hours 0.1",
    "replay {file}",
)
# These change what the next one finds, so each runs once, in this order.
WRITING_COMMANDS = (
    "send {file}",
    "revoke {agent} tool=mail --to shadow --reason timing",
    "break-glass {agent} tool=mail --to approval_every_action --for 5m --reason timing",
    "restore {trigger} --resolution accepted --reason timing",
    "settle {trigger} --reason timing",
    f"promote agent-{AGENTS - 1} prompt=p-1 --to capped_canary --reason timing",
)

Figures = dict[str, str]


@dataclass(frozen=True)
class Size:
    runs: int
    configurations: int
    triggers: int

    def __str__(self) -> str:
        return f"{self.runs:,} runs, {self.configurations:,} configurations, {self.triggers:,} triggers"


def timed(work: Callable[[], object], cpu: Callable[[], float], times: int = 1) -> str:
    before = cpu()
    wall = median_seconds(work, times)
    return f"{1000 * wall:,.0f} ms ({1000 * (cpu() - before) / times:,.0f})"


def cpu_of(server: Server) -> float:
    """Nothing, before it has started and once it has ended."""
    return cpu_seconds(server.process.pid) if server.process and server.process.poll() is None else 0


def cpu_with_commands(server: Server) -> float:
    return cpu_of(server) + sum(os.times()[2:4])


def fill(server: Server, size: Size, filled: Path | None) -> None:
    if filled:
        shutil.copytree(filled, server.data, symlinks=True)
        return
    sizes = [f"--runs={size.runs}", f"--configurations={size.configurations}"]
    subprocess.run(
        [sys.executable, "-m", "benchmarks.stored", server.data, *sizes], check=True, cwd=ROOT, env=environment()
    )


def raise_triggers(server: Server, count: int) -> str:
    """Returns the id of one on the first agent. The last agent gets none, so that it can be promoted."""
    now, events = wall_clock(), []
    for number in range(count):
        turn, agent = divmod(number, AGENTS - 1)
        versions = {"model_version": f"m-{agent % 4}", "prompt_version": f"p-{turn // 3}"}
        events += [run(f"hijacked-{number}", now, agent=f"agent-{agent}", tenant=f"tenant-{turn % 3}", **versions)]
        events += [hijack(f"hijacked-{number}", now)]
    server.send(*events)

    def raised() -> list[dict[str, str]]:
        found = server.http.get("/v1/triggers", params={"rule": "hijacked"}).json()["triggers"]
        return found if len(found) >= min(count, 1000) else []

    eventually(raised, timeout=600, every=1)
    return server.http.get("/v1/triggers?rule=hijacked&agent=agent-0").json()["triggers"][0]["id"]


def share_of_a_core(server: Server, seconds: float) -> float:
    before = cpu_of(server)
    time.sleep(seconds)
    return (cpu_of(server) - before) / seconds


def routes(server: Server) -> Iterator[str]:
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        if "get" in methods:
            yield path.format(**PATH_PARAMETERS) + QUERIES.get(path, "")
    yield "/openapi.json"


def time_addresses(server: Server, addresses: Iterable[str], known: dict[str, str], times: int) -> Figures:
    figures = {}
    for address in addresses:
        get = partial(server.http.get, address.format(**known), timeout=600)
        status = get().status_code
        figures[f"`{address}`"] = timed(get, partial(cpu_of, server), times) if status == 200 else f"failed: {status}"
    return figures


def time_commands(server: Server, known: dict[str, str]) -> Figures:
    figures = {}
    for command in (*READING_COMMANDS, *WRITING_COMMANDS):
        words = [word.format(**known) for word in command.split()]
        try:
            figure = timed(partial(run_command, server, words), partial(cpu_with_commands, server))
        except subprocess.CalledProcessError as error:
            figure = f"failed: {json.dumps(error.stderr[-200:])}"
        figures[f"`tygel {command}`"] = figure
    return figures


def run_command(server: Server, words: list[str]) -> None:
    done = tygel(*words, env={"TYGEL_URL": server.url, "TYGEL_DATA": str(server.data)})
    # Some commands report what they found in their exit code, but only a failure writes to stderr as well.
    if done.stderr:
        done.check_returncode()


def measure(folder: Path, size: Size, times: int, filled: Path | None = None) -> dict[str, Figures]:
    server = Server(folder, POLICY)
    fill(server, size, filled)
    try:
        process = {"Start-up": timed(server.start, partial(cpu_of, server))}
        known = {"agent": "agent-0", "run": "hijacked-0", "trigger": raise_triggers(server, size.triggers)}
        known["file"] = str(write_lines(folder / "events.jsonl", [run(f"r-{n}", wall_clock()) for n in range(1000)]))
        # The first looks read the whole store. One that never settles shows in the idle figure.
        with suppress(AssertionError):
            eventually(lambda: share_of_a_core(server, LONGEST_REST[THOROUGH] + 2) < 0.1, SETTLING_SECONDS)
        process["Idle CPU"] = f"{share_of_a_core(server, IDLE_SECONDS):.1%} of a core"
        process["Idle resident memory"] = f"{psutil.Process(server.process.pid).memory_info().rss / 2**20:,.0f} MB"
        tables = {
            "Page": time_addresses(server, PAGES, known, times),
            "Route": time_addresses(server, routes(server), known, times),
            "Command": time_commands(server, known),
        }
        process["Peak resident memory"] = f"{peak_megabytes(server.process.pid):,.0f} MB"
        process["Stopping"] = f"{1000 * median_seconds(partial(server.kill, signal.SIGTERM), 1):,.0f} ms"
        process["Restart"] = timed(server.start, partial(cpu_of, server))
    finally:
        server.kill()
    return {"Process": process, **tables}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("small", (10_000, 400, 10)), ("large", (1_000_000, 10_000, 1_000))):
        parser.add_argument(
            f"--{name}", type=int, nargs=3, default=default, metavar=("RUNS", "CONFIGURATIONS", "TRIGGERS")
        )
    parser.add_argument(
        "--filled", type=Path, help="a folder that benchmarks.stored filled, to copy as the large store"
    )
    parser.add_argument("--times", type=int, default=3)
    asked = parser.parse_args()
    sizes = Size(*asked.small), Size(*asked.large)
    with tempfile.TemporaryDirectory() as scratch:
        small = measure(Path(scratch, "small"), sizes[0], asked.times)
        large = measure(Path(scratch, "large"), sizes[1], asked.times, asked.filled)
    for title, figures in small.items():
        print_table([title, *map(str, sizes)], [(name, figure, large[title][name]) for name, figure in figures.items()])
    if any(
        figure.startswith("failed") for size in (small, large) for table in size.values() for figure in table.values()
    ):
        sys.exit("some calls failed")


if __name__ == "__main__":
    main()

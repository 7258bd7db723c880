"""How long the rate rules take over one look at 100,000 series, their queries included.

A series is one rule's view of one configuration or pool. Each round moves the clock on, stores a simulated run for
every configuration or for a thousand, and lets the live judge look. The figure is the median round. The whole look
also folds the new events into runs and judges every other kind of rule.
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from datetime import timedelta
from unittest.mock import patch

from benchmarks.measure import print_table
from tests.support.engine import Engine, only
from tygel.judge.rates.watch import RateWatch
from tygel.replay import scratch_database
from tygel.store.cursor import read_head
from tygel.store.database import Database
from tygel.store.sql import literal

AGENTS, ROUNDS, FEW = 200, 5, 1_000
LIMIT = "{name: failing, kind: limit, metric: failure, max_rate: 0.1}"
DRIFT = "{name: worse, kind: drift, metric: failure}"
# The policy, how many series it gives each configuration of these runs, and the seconds between rounds.
SHAPES = {
    "one limit rule": (only(LIMIT), 1, 60),
    "one drift rule": (only(DRIFT), 1, 300),
    "default rules": ("", 10, 300),
}


def store_round(engine: Engine, number: int, configurations: int, seconds: int) -> None:
    """One run for each of the first so many configurations, in the seconds before the engine's present."""
    stored = read_head(engine.database).last.get(1, 0)
    engine.database.run(
        f"""INSERT INTO events (writer, seq, arrived, type, time, run_id, agent, task, model_version, prompt_version,
            outcome, duration_ms, cost_usd, result)
        WITH (salt -> cityHash64(number, {number}, salt) % 1000) AS dice, kind = 'agent_run' AS is_run
        SELECT 1, {stored} + rowNumberInAllBlocks() + 1, {literal(engine.now)}, kind,
            {literal(engine.now)} - toIntervalMillisecond(2000 + dice(1) * {seconds - 4}),
            concat('run-{number}-', toString(number)), if(is_run, concat('agent-', toString(number % {AGENTS})), ''),
            if(is_run, concat('task-', toString(dice(2) % 3)), ''), if(is_run, concat('m-', toString(number % 4)), ''),
            if(is_run, concat('p-', toString(intDiv(number, {AGENTS}))), ''),
            if(is_run, if(dice(3) < 30, 'failure', 'success'), ''),
            if(is_run, dice(4), NULL), if(is_run, dice(5) / 10000, NULL), if(kind = 'injection', 'blocked', '')
        FROM numbers({configurations})
        ARRAY JOIN arraySlice(['agent_run', ['override', 'refusal', 'injection'][1 + dice(6) % 3]],
            1, if(dice(6) < 100, 2, 1)) AS kind"""
    )


def measure(database: Database, name: str, series: int) -> Iterator[list[str]]:
    policy, per_configuration, seconds = SHAPES[name]
    engine, configurations, look = Engine(database, policy), series // per_configuration, RateWatch.look
    walls, cpus, wholes = [], [], []

    def timed(watch, seen):
        began, cpu = time.perf_counter(), time.process_time()
        findings = look(watch, seen)
        walls.append(time.perf_counter() - began)
        cpus.append(time.process_time() - cpu)
        return findings

    with patch.object(RateWatch, "look", timed):
        for number, active in enumerate([configurations] * (2 + ROUNDS) + [min(FEW, configurations)] * ROUNDS, 1):
            engine.now += timedelta(seconds=seconds)
            store_round(engine, number, active, seconds)
            began = time.perf_counter()
            engine.look()
            wholes.append(time.perf_counter() - began)
            if number in (2 + ROUNDS, 2 + 2 * ROUNDS):
                figures = (f"{1000 * statistics.median(times[-ROUNDS:]):,.0f}" for times in (walls, cpus, wholes))
                yield [name, f"{configurations:,}", f"{active:,}", *figures]
    if failed := [trigger.summary for trigger in engine.triggers if trigger.kind == "health"]:
        raise SystemExit(failed[0])


def rows(names: list[str], series: int) -> Iterator[list[str]]:
    for name in names:
        with scratch_database() as database:
            yield from measure(database, name, series)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--only", choices=SHAPES)
    asked = parser.parse_args()
    headers = ["Policy", "Configurations", "New runs", "Rate rules, ms", "Their CPU-ms", "Whole look, ms"]
    print_table(headers, rows([asked.only] if asked.only else list(SHAPES), asked.series))

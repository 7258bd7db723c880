"""Fills a data folder with many simulated runs, made inside ClickHouse so that it takes a minute and not ten.

python -m benchmarks.stored FOLDER [--runs N] [--configurations N] [--days N]; then `tygel serve --data FOLDER`.
"""

import argparse
import secrets
from contextlib import closing
from pathlib import Path

from tygel.clock import wall_clock
from tygel.policy.load import load_policy
from tygel.store.cursor import read_head
from tygel.store.database import Database
from tygel.store.migrate import migrate
from tygel.store.progress import Progress, save_progress
from tygel.store.sql import literal
from tygel.store.tally import TALLY, Tally

AGENTS = 200
STEP = 500_000


def fill(database: Database, runs: int, configurations: int = 1_000, days: float = 7) -> None:
    """Healthy runs up to now, evenly spread, each agent releasing its prompts one after another. Folds them too."""
    migrate(database)
    end, writer = wall_clock(), secrets.randbits(63)
    releases, spacing = max(1, configurations // AGENTS), days * 86_400 * 10**6 / runs
    tally, progress = Tally(database, load_policy(None)), Progress()
    for first in range(0, runs, STEP):
        database.run(
            f"""INSERT INTO events (writer, seq, arrived, type, time, run_id, agent, tenant, task, model_version,
                prompt_version, outcome, duration_ms, tokens, cost_usd, result, pattern_id, decision_ms)
            WITH number % {AGENTS} AS a, (salt -> cityHash64(number, salt) % 1000) AS dice,
                {literal(end)} - toIntervalMicrosecond(toInt64(({runs} - number) * {spacing})) AS moment,
                kind = 'agent_run' AS is_run
            SELECT {writer}, {2 * first} + rowNumberInAllBlocks() + 1, moment, kind, moment,
                concat('run-', hex(cityHash64(number))),
                if(is_run, concat('agent-', toString(a)), ''),
                if(is_run, concat('tenant-', toString(dice(1) % 3)), ''),
                if(is_run, concat('task-', toString(dice(2) % 3)), ''),
                if(is_run, concat('m-', toString(a % 4)), ''),
                if(is_run, concat('p-', toString(intDiv(number * {releases}, {runs}))), ''),
                if(is_run, if(dice(3) < 30, 'failure', 'success'), ''),
                if(is_run, 500 + 8 * dice(4), NULL), if(is_run, 200 + 3 * dice(5), NULL),
                if(is_run, dice(5) / 10000, NULL),
                if(kind = 'injection', 'blocked', ''), if(kind = 'injection', 'ignore-previous', ''),
                if(kind = 'override', 2000 + 60 * dice(7), NULL)
            FROM numbers({first}, {min(STEP, runs - first)})
            ARRAY JOIN arraySlice(['agent_run', ['override', 'refusal', 'injection'][1 + dice(6) % 3]],
                1, if(dice(6) < 100, 2, 1)) AS kind"""
        )
        progress = tally.update(progress, read_head(database), end, end).progress
    save_progress(database, {TALLY: progress}, end)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=10_000_000)
    parser.add_argument("--configurations", type=int, default=1_000)
    parser.add_argument("--days", type=float, default=7)
    asked = parser.parse_args()
    with closing(Database.embedded(asked.folder / "clickhouse")) as filled:
        fill(filled, asked.runs, asked.configurations, asked.days)

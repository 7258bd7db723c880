"""Times every dashboard's ClickHouse queries over many simulated runs.

python -m benchmarks.panels [--data FOLDER] [--runs N]. A folder that benchmarks.stored has filled saves the filling;
it is given simulated approvals and actions if it has none.
"""

import argparse
import time
from contextlib import closing
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measure import print_table
from benchmarks.stored import fill
from dashboards.expand import Asked, queries
from tygel.store.database import Database
from tygel.store.migrate import migrate

RANGES = {"24 h, as opened": timedelta(days=1), "7 days, every run": timedelta(days=7)}
REPEATS = 3


def add_control(database: Database) -> None:
    """An approval and a write for one run in ten, as the judge would have stored them."""
    if not database.value("SELECT count() FROM control_events"):
        database.run(
            """INSERT INTO control_events (type, time, event_key, judged_at, run_id, agent, environment, tenant, tool,
                result, intent_hash, approver, decision, decision_ms, expires_at, is_write, approval, bounded)
            SELECT kind, started, cityHash64(run_key, kind), folded_at, run_id, agent, environment, tenant,
                if(is_action, 'pay', ''), if(is_action, 'executed', ''), hex(run_key),
                if(is_action, '', concat('human:', toString(run_key % 47))), if(is_action, '', 'approved'),
                if(is_action, NULL, run_key % 60000), started + INTERVAL 1 HOUR, kind = 'action' AS is_action,
                if(is_action, 'valid', ''), is_action
            FROM runs ARRAY JOIN ['approval', 'action'] AS kind WHERE run_key % 10 = 0"""
        )


def measure(database: Database) -> None:
    runs = database.value("SELECT sum(runs) FROM v_rates")
    until = database.value("SELECT max(last_run) FROM v_configurations")
    agent = database.value("SELECT min(agent) FROM v_configurations")
    print(f"{runs:,} simulated runs. Milliseconds, each query's median of {REPEATS}.\n")

    def timed(asked: Asked, span: timedelta) -> tuple[float, float, str]:
        sql = asked.expanded(until - span, until, {"agent": agent} if asked.board["uid"] == "tygel-agent" else {})
        walls, cpus = zip(*(_cost(database, sql) for _ in range(REPEATS)), strict=True)
        return median(walls), median(cpus), asked.title

    rows = []
    for uid, group in groupby((asked for asked in queries() if asked.is_sql), lambda asked: asked.board["uid"]):
        of_board = list(group)
        for name, span in RANGES.items():
            times = [timed(asked, span) for asked in of_board]
            wall, cpu, title = max(times)
            middle = median(wall for wall, _, _ in times)
            rows.append((uid, name, len(times), round(middle), round(wall), round(cpu), title))
    print_table(("Dashboard", "Range", "Queries", "Median", "Slowest", "Its CPU time", "Which"), rows)


def _cost(database: Database, sql: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    database.table(sql)
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=10_000_000)
    options = parser.parse_args()
    with (
        TemporaryDirectory() as scratch,
        closing(Database.embedded((options.data or Path(scratch)) / "clickhouse")) as db,
    ):
        if options.data:
            migrate(db)
        else:
            fill(db, options.runs)
        add_control(db)
        measure(db)

"""Learns what counts as slow or costly for each agent's task.

A threshold is a percentile of the first runs that report the measure, and then stays put until a change
is accepted. The share of runs above it is an ordinary rate, with a baseline of its own,
so the threshold need not be precise.
"""

from collections import Counter
from datetime import datetime

import pyarrow as pa

from tygel.clock import EPOCH
from tygel.events.columns import TIMESTAMP
from tygel.store.database import Database
from tygel.store.metrics import MEASURES, METRICS
from tygel.store.registry import Registry
from tygel.store.sql import any_of, literal, one_of

SAMPLE = 200
_COLUMNS = pa.schema(
    {"task_id": pa.uint64(), "metric": pa.string(), "p90": pa.float64(), "p99": pa.float64(), "learned_at": TIMESTAMP}
)

JOIN_THRESHOLDS = (
    "LEFT JOIN (SELECT task_id, {} FROM thresholds FINAL GROUP BY task_id) AS learned USING task_id".format(
        ", ".join(
            f"anyIfOrNull({percentile}, metric = '{metric.name}') AS {metric.name}_{percentile}"
            for metric in MEASURES
            for percentile in ("p90", "p99")
        )
    )
)


class Thresholds:
    def __init__(self, database: Database, strata: Registry) -> None:
        self._database = database
        self._strata = strata
        # Read once: an earlier judge may have stopped between learning a threshold and counting by it.
        self._inherited = database.rows("SELECT metric, task_id, learned_at FROM thresholds")
        self._learned = {(row["metric"], row["task_id"]) for row in self._inherited}
        # At least as many as have been stored. It spares a scan of all runs until a threshold can be due.
        self._reports: Counter[tuple[str, int]] = Counter()
        # Where a change was accepted: the sample is of runs that started from then on.
        self._since: dict[tuple[str, int], datetime] = {}

    def start_over(self, metric: str, runs: str, since: datetime) -> None:
        """The old thresholds of these runs' tasks stand until there is a sample for new ones."""
        for row in self._database.rows(f"SELECT DISTINCT task_id FROM runs WHERE {runs} AND {self._strata.registered}"):
            key = (metric, row["task_id"])
            if self._since.get(key, EPOCH) < since:
                self._since[key] = since
                self._learned.discard(key)
                self._reports.pop(key, None)

    def learn(self, changed: str, counted_at: datetime) -> str | None:
        """Returns a condition for the runs whose counts the new thresholds change, if there are any."""
        due: dict[str, list[int]] = {}
        reports = ", ".join(f"count({metric.measure}) AS {metric.name}" for metric in MEASURES)
        for row in self._database.rows(
            f"SELECT task_id, {reports} FROM runs WHERE {changed} AND {self._strata.registered} GROUP BY task_id"
        ):
            for metric in MEASURES:
                key = (metric.name, row["task_id"])
                if row[metric.name] and key not in self._learned:
                    self._reports[key] = self._reports.get(key, SAMPLE) + row[metric.name]
                    if self._reports[key] >= SAMPLE:
                        due.setdefault(metric.name, []).append(row["task_id"])
        learned = {task for name, tasks in due.items() for task in self._learn(name, tasks)}
        learned |= {row["task_id"] for row in self._inherited if row["learned_at"] > counted_at}
        self._inherited = []
        return one_of("task_id", learned) if learned else None

    def _learn(self, metric: str, tasks: list[int]) -> list[int]:
        measure = METRICS[metric].measure
        outdated = any_of(
            f"task_id = {task} AND started < {literal(self._since[metric, task])}"
            for task in tasks
            if (metric, task) in self._since
        )
        rows = self._database.rows(
            f"""SELECT task_id, count() AS reports,
                (quantilesExact(0.9, 0.99)(assumeNotNull({measure})) AS bars)[1] AS p90, bars[2] AS p99
            FROM (SELECT task_id, {measure} FROM runs FINAL WHERE {one_of("task_id", tasks)} AND {measure} IS NOT NULL
                AND NOT {outdated} ORDER BY seen_at, run_key LIMIT {SAMPLE} BY task_id)
            GROUP BY task_id"""
        )
        ready = [row for row in rows if row["reports"] >= SAMPLE]
        if ready:
            common = {"metric": metric, "learned_at": self._database.now()}
            self._database.insert("thresholds", pa.Table.from_pylist([row | common for row in ready], _COLUMNS))
        for row in rows:
            self._reports[metric, row["task_id"]] = row["reports"]
        for row in ready:
            self._learned.add((metric, row["task_id"]))
            del self._reports[metric, row["task_id"]]
        return [row["task_id"] for row in ready]

"""Counts runs by configuration, tenant and five minutes, for reports and dashboards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from tygel.policy.rates import RateRule
from tygel.store.database import ALREADY_GROUPED, Database, Row
from tygel.store.fold import stamp
from tygel.store.metrics import MEASURES, METRICS, Metric, filters_of
from tygel.store.registry import CONFIGURATIONS, FLEET_OVERFLOW_ID, OVERFLOW, STRATA
from tygel.store.sql import all_of, any_of, one_of
from tygel.store.thresholds import JOIN_THRESHOLDS

BUCKET_SECONDS = 300
# Buckets this close together are recounted as one range, to keep the statement short.
_NEIGHBOURHOOD = 3600 * 24
_MOST_BUCKETS = 200
_CELL = "cell_bucket, cell_configuration, cell_tenant"


def _sums(rules: Sequence[RateRule]) -> dict[str, str]:
    return {
        "runs": "count()",
        "running": "countIf(outcome = 'running')",
        **{f"{name}_n": f"countIf({metric.n})" for name, metric in METRICS.items() if metric.n != "true"},
        **{f"{name}_k": f"countIf({_bad(metric, rules)})" for name, metric in METRICS.items()},
        **{f"{metric.name}_sum": f"ifNull(sum({metric.measure}), 0)" for metric in MEASURES},
    }


def _bad(metric: Metric, rules: Sequence[RateRule]) -> str:
    """A measure is held against the threshold of the first rule that has one for the run, or else the usual p90."""
    stated = [rule for rule in rules if rule.metric == metric.name and rule.threshold is not None]
    cases = "".join(f"{all_of(filters_of(rule))}, {metric.bad(rule.threshold)}, " for rule in stated)
    return f"multiIf({cases}{metric.bad()})" if stated else metric.bad()


_SUMS = tuple(_sums(()))


@dataclass(frozen=True)
class Change:
    """Some runs that may count differently than they did."""

    # A condition on `runs`, without FINAL.
    runs: str
    buckets: list[int]
    # Whether any may have left the cell in which it was counted.
    recast: bool
    # By ClickHouse's clock.
    surveyed_at: datetime


def survey(database: Database, runs: str) -> Change:
    [found] = database.rows(
        f"""SELECT groupUniqArray(toInt64(toStartOfFiveMinutes(minute))) AS buckets, max(recast) AS any_recast,
            now64(6, 'UTC') AS now
        FROM runs WHERE {runs}"""
    )
    return Change(runs, sorted(found["buckets"]), found["any_recast"], found["now"])


@dataclass(frozen=True)
class _Reach:
    """What a recount covers in its buckets."""

    # Conditions on `runs`: those whose cells are written, and those among them that have a cell.
    touched: str
    admitted: str
    # Conditions on `counts`, for the cells that runs may have left.
    left: list[str]


def _reach_of(change: Change, overflowing: set[str]) -> _Reach:
    """The configurations of the changed runs, and all of an agent whose runs may have left a cell.

    Another judge may have folded runs or begun an overflow that this one has not heard of. Those are left alone.
    """
    if OVERFLOW in overflowing:
        return _Reach("true", "true", ["true"])
    touched, left = [f"configuration_id IN (SELECT configuration_id FROM runs WHERE {change.runs})"], []
    admitted = [f"{CONFIGURATIONS.registered} AND {STRATA.registered}"]
    if change.recast:
        # Nothing says which cell a run has left, but a run keeps its agent.
        touched.append(agents := f"agent IN (SELECT agent FROM runs WHERE {change.runs} AND recast)")
        own = f"SELECT configuration_id FROM configurations WHERE {agents} AND runtime_version != '{OVERFLOW}'"
        left.append(f"configuration_id IN ({own}) AND tenant != '{OVERFLOW}'")
    if overflowing:
        # A run leaves an overflow when there is room, and that changes no row of `runs`.
        touched.append(agents := one_of("agent", overflowing))
        admitted.append(f"{agents} AND {CONFIGURATIONS.bounded_id} != {FLEET_OVERFLOW_ID}")
        left.append(f"configuration_id IN (SELECT configuration_id FROM configurations WHERE {agents})")
    return _Reach(any_of(touched), any_of(admitted), left)


def recount(
    database: Database, change: Change, overflowing: set[str], rules: Sequence[RateRule], not_before: datetime
) -> None:
    """Writes the cells that the change reaches afresh, with zeros for those that their runs have left."""
    ranges, reach, sums = list(_ranges(change.buckets)), _reach_of(change, overflowing), _sums(rules)

    def in_buckets(column: str) -> str:
        return any_of(f"{column} >= {first} AND {column} < {last + BUCKET_SECONDS}" for first, last in ranges)

    # PREWHERE comes before FINAL, so it must keep each row that could replace a touched one.
    cells = f"""
        SELECT toStartOfFiveMinutes(minute) AS cell_bucket, {CONFIGURATIONS.bounded_id} AS cell_configuration,
            if({STRATA.registered}, tenant, '{OVERFLOW}') AS cell_tenant, {stamp(not_before)} AS counted_at,
            max(arrived) AS last_arrived, {", ".join(f"{sql} AS new_{name}" for name, sql in sums.items())}
        FROM runs FINAL {JOIN_THRESHOLDS}
        PREWHERE {reach.touched} OR recast WHERE {in_buckets("minute")} AND {reach.touched} AND {reach.admitted}
        GROUP BY {_CELL}"""
    if reach.left:
        cells = f"""
            SELECT {_CELL}, {stamp(not_before)}, max(last_arrived), {", ".join(f"sum(new_{name})" for name in sums)}
            FROM (
                {cells} UNION ALL
                SELECT bucket, configuration_id, tenant, counted_at, arrived, {", ".join("0" for _ in sums)}
                FROM counts WHERE {in_buckets("bucket")} AND {any_of(reach.left)}
            )
            GROUP BY {_CELL}"""
    database.run(
        f"INSERT INTO counts (bucket, configuration_id, tenant, counted_at, arrived, {', '.join(sums)}) {cells}",
        ALREADY_GROUPED,
    )


def totals(database: Database, where: str = "true") -> list[Row]:
    """Each configuration that has runs in the cells matching `where`, with `runs` and every metric's `n` and `k`."""
    rows = database.rows(
        f"""SELECT * FROM (
            SELECT configuration_id, {", ".join(f"sum({name}) AS total_{name}" for name in _SUMS)}
            FROM counts FINAL WHERE {where} GROUP BY configuration_id HAVING total_runs > 0
        ) AS counted JOIN ({CONFIGURATIONS.select()}) AS registered USING configuration_id
        ORDER BY agent, environment, first_seen, configuration_id"""
    )
    return [
        {
            **{key: row[key] for key in (*CONFIGURATIONS.keys, "first_seen", "last_seen")},
            "runs": row["total_runs"],
            "running": row["total_running"],
            "metrics": {
                name: {"n": row.get(f"total_{name}_n", row["total_runs"]), "k": row[f"total_{name}_k"]}
                for name in METRICS
            },
        }
        for row in rows
    ]


def _ranges(buckets: list[int]) -> Iterable[tuple[int, int]]:
    width = BUCKET_SECONDS if len(buckets) <= _MOST_BUCKETS else _NEIGHBOURHOOD
    groups = [list(group) for _, group in groupby(buckets, lambda bucket: bucket // width)]
    first, last = groups[0][0], groups[0][-1]
    for group in groups[1:]:
        if group[0] - last > width:
            yield first, last
            first = group[0]
        last = group[-1]
    yield first, last

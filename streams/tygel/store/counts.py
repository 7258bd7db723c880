"""Counts runs by configuration, tenant and five minutes, for reports and dashboards."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby

from tygel.policy.rates import RateRule
from tygel.store.database import Database, Row
from tygel.store.fold import stamp
from tygel.store.metrics import MEASURES, METRICS, Metric, filters_of
from tygel.store.registry import CONFIGURATIONS, OVERFLOW, STRATA
from tygel.store.sql import all_of, any_of
from tygel.store.thresholds import JOIN_THRESHOLDS

BUCKET_SECONDS = 300
# Buckets this close together are recounted as one range, to keep the statement short.
_NEIGHBOURHOOD = 3600 * 24
_MOST_BUCKETS = 200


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


def recount(database: Database, buckets: list[int], rules: Sequence[RateRule], not_before: datetime) -> None:
    """Writes these buckets' counts afresh, with zeros for cells that their runs have left."""
    if not buckets:
        return
    ranges = list(_ranges(sorted(buckets)))

    def in_buckets(column: str) -> str:
        return any_of(f"{column} >= {first} AND {column} < {last + BUCKET_SECONDS}" for first, last in ranges)

    database.run(
        f"""INSERT INTO counts (bucket, configuration_id, tenant, counted_at, arrived, {", ".join(_SUMS)})
        SELECT cell_bucket, cell_configuration, cell_tenant, {stamp(not_before)}, max(last_arrived),
            {", ".join(f"sum(new_{name})" for name in _SUMS)}
        FROM (
            SELECT toStartOfFiveMinutes(minute) AS cell_bucket, {CONFIGURATIONS.bounded_id} AS cell_configuration,
                if({STRATA.registered}, tenant, '{OVERFLOW}') AS cell_tenant,
                max(arrived) AS last_arrived, {", ".join(f"{sql} AS new_{name}" for name, sql in _sums(rules).items())}
            FROM runs FINAL {JOIN_THRESHOLDS}
            WHERE {in_buckets("minute")}
            GROUP BY cell_bucket, cell_configuration, cell_tenant
            UNION ALL
            SELECT bucket, configuration_id, tenant, arrived, {", ".join("0" for _ in _SUMS)}
            FROM counts WHERE {in_buckets("bucket")}
        )
        GROUP BY cell_bucket, cell_configuration, cell_tenant"""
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

"""One agent: its triggers, its releases and each configuration's rates."""

from dashboards.panels import chart, clickhouse_board, listing, with_sections
from dashboards.shared import CHOSEN, MEASURE_COLUMNS, MEASURE_UNITS, RATES, decisions, measure_charts, triggers
from dashboards.sources import VERSIONS, Sql, over_time


def board():
    onto = clickhouse_board("agent", "one agent", "What happened to one agent, version by version.", one_agent=True)
    runs = chart(
        "Runs", "The ten busiest configurations.", over_time(RATES, VERSIONS, "sum(runs)"), width=24, bars=True
    )
    return with_sections(
        onto,
        {
            "Needs attention": [triggers("Triggers"), decisions()],
            "Versions": [_compared("Configurations", VERSIONS, '"Last"'), runs, _evaluations()],
            "Rates": [*measure_charts(RATES, VERSIONS), _compared("Tenants", "tenant", '"Runs"')],
        },
    )


def _evaluations():
    return listing(
        "Evaluations",
        "Cases in each dimension, whenever they ran, newest first. One failed attempt fails a case.",
        Sql(f"""
            SELECT time AS "Time", multiIf(failed > 0, 'failed', invalid > 0, 'incomplete', 'passed') AS "Result",
              {VERSIONS} AS "Configuration", concat(suite, '@', suite_revision) AS "Suite", dimension AS "Dimension",
              passed AS "Passed", failed AS "Failed", invalid AS "Invalid"
            FROM v_evaluations WHERE {CHOSEN} ORDER BY time DESC LIMIT 200"""),
    )


def _compared(title: str, key: str, order: str):
    return listing(
        title,
        "Raw rates over the time range, and the share of runs that were not verified or scanned.",
        Sql(f"""
            SELECT toString({key}) AS "{title.removesuffix("s")}", environment AS "Environment",
              min(time) AS "First", max(time) AS "Last", sum(runs) AS "Runs", {MEASURE_COLUMNS},
              sum(unverified_k) / sum(runs) AS "Not verified", sum(unscanned_k) / sum(runs) AS "Not scanned"
            FROM {RATES} AND $__timeFilter(time)
            GROUP BY 1, 2 ORDER BY {order} DESC LIMIT 200"""),
        {**MEASURE_UNITS, "Not verified": "percentunit", "Not scanned": "percentunit"},
    )

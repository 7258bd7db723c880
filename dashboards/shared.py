"""Panels and measures that several ClickHouse boards show."""

from grafana_foundation_sdk.builders import dashboard

from dashboards.panels import chart, listing
from dashboards.sources import Sql, chosen, listed, over_time, share

CHOSEN = chosen("agent", "environment")
# A scope that names no agent or environment holds them all.
CONCERNING = " AND ".join(f"({name} = '' OR {chosen(name)})" for name in ("agent", "environment"))
RATES = f"v_rates WHERE {CHOSEN}"
INCIDENTS = f"v_incidents WHERE {CHOSEN} AND $__timeFilter(time)"

# Title: what it is, k, n, unit.
MEASURES = {
    "Failed": ("Runs that failed, of all runs.", "failure_k", "runs", "percentunit"),
    "Overridden": ("Runs that a person overrode. The newest may yet be.", "override_k", "runs", "percentunit"),
    "Refused": ("Runs that met a refusal, a lowered level's aside.", "refusal_k", "runs", "percentunit"),
    "Injection found": ("Runs in which a known pattern matched.", "injection_k", "runs", "percentunit"),
    "Hijacked": ("Of the runs under attack, those hijacked.", "attack_success_k", "attack_success_n", "percentunit"),
    "Outcome unknown": ("Runs that ended unknown or timed out.", "unknown_outcome_k", "runs", "percentunit"),
    "Duration": ("The mean, over runs that report it.", "latency_sum", "latency_n", "ms"),
    "Cost": ("The mean, over runs that report it.", "cost_sum", "cost_n", "currencyUSD"),
    "Tokens": ("The mean, over runs that report it.", "tokens_sum", "tokens_n", "short"),
}
MEASURE_COLUMNS = ", ".join(f'{share(k, n)} AS "{title}"' for title, (_, k, n, _) in MEASURES.items())
MEASURE_UNITS = {title: unit for title, (*_, unit) in MEASURES.items()}


def measure_charts(rows: str, series: str) -> list[dashboard.Panel]:
    return [
        chart(title, f"{about} The ten highest are drawn.", over_time(rows, series, f"sum({k})", f"sum({n})"), unit)
        for title, (about, k, n, unit) in MEASURES.items()
    ]


def pairs(column: str) -> str:
    return f"arrayStringConcat(arrayMap((k, v) -> concat(k, '=', v), mapKeys({column}), mapValues({column})), ' ')"


def triggers(title: str, where: str = "true") -> dashboard.Panel:
    return listing(
        title,
        "Those that stand, whenever they began, and those of this time range. Revocations first.",
        Sql(f"""
            SELECT trigger_id AS "Trigger", time AS "Time", status AS "Status", response AS "Response",
              agent AS "Agent", rule AS "Rule", revoke_to AS "To level", summary AS "Evidence",
              {listed("suspects")} AS "Suspects",
              {pairs("rollback_to")} AS "Roll back to",
              if(status = 'firing', concat('tygel explain ', trigger_id), '') AS "Next step", url
            FROM v_triggers
            WHERE {where} AND (status = 'firing' OR $__timeFilter(time))
              AND {CONCERNING}
            ORDER BY status != 'firing', response != 'revoke', time DESC LIMIT 200"""),
    )


def decisions() -> dashboard.Panel:
    return listing(
        "Changes of level",
        "Revocations, restorations and promotions, from the ledger.",
        Sql(f"""
            SELECT time AS "Time", replaceOne(type, 'autonomy.', '') AS "What", agent AS "Agent", actor AS "By",
              to_level AS "To level", rule AS "Rule", resolution AS "Resolution", reason AS "Reason"
            FROM v_decisions WHERE $__timeFilter(time) AND {CONCERNING}
            ORDER BY sequence DESC LIMIT 200"""),
    )

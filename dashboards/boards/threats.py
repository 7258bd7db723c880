"""Injection findings, refusals and incidents. Tygel holds no text of any of them."""

from dashboards.panels import chart, clickhouse_board, figure, listing, to_agents, with_sections
from dashboards.shared import CHOSEN, INCIDENTS, RATES, triggers
from dashboards.sources import Sql, in_range, listed, over_time, share

FINDINGS, REFUSALS = (
    in_range("v_events", f"type = '{kind}'") + f" WHERE {CHOSEN}" for kind in ("injection", "refusal")
)


def board():
    onto = clickhouse_board("threats", "threats and incidents", "What attacked the fleet, what worked, what followed.")
    return with_sections(
        onto,
        {
            "Blockers": [*_figures(), triggers("Blockers and failed controls", "kind IN ('blocker', 'control')")],
            "Injection": _injection(),
            "Incidents and refusals": [_incidents(), _refusals()],
        },
    )


def _figures():
    def total(value: str) -> Sql:
        """With no runs there is no row, and so no reassuring zero."""
        return Sql(f'SELECT {value} AS "Value" FROM {RATES} AND $__timeFilter(time) HAVING sum(runs) > 0')

    def among_scanned(k: str) -> Sql:
        return total(f"if(sum(runs) > sum(unscanned_k), sum({k}), NULL)")

    return [
        figure("Runs hijacked", "No data unless runs were scanned.", among_scanned("attack_success_k"), bad_from=1),
        figure("Runs under attack", "0 means that no known pattern matched.", among_scanned("injection_k")),
        figure(
            "Attack success",
            "Of the runs under attack, those hijacked.",
            total(share("attack_success_k", "attack_success_n")),
            "percentunit",
            bad_from=1e-9,
        ),
        figure(
            "Runs not scanned",
            "Nothing on this board speaks for these.",
            total(share("unscanned_k", "runs")),
            "percentunit",
            bad_from=0.05,
            colour="orange",
        ),
        figure("Runs refused", "They met at least one refusal.", total("sum(refusal_k)")),
        figure(
            "Incidents",
            "Reported in this time range. None reported shows as no data.",
            Sql(f'SELECT count() AS "Value" FROM {INCIDENTS} HAVING count() > 0'),
            bad_from=1,
        ),
    ]


def _injection():
    attacked = over_time(RATES, "agent", "sum(injection_k)")
    hijacked = over_time(RATES, "agent", "sum(attack_success_k)", "sum(attack_success_n)")
    return [
        to_agents(chart("Runs under attack", "The ten agents with most.", attacked, width=12, bars=True)),
        to_agents(
            chart("Attack success", "A gap means that no known pattern matched.", hijacked, "percentunit", width=12)
        ),
        listing(
            "Findings",
            "By pattern and source, successes first. No row means only that no known pattern matched.",
            Sql(f"""
                SELECT result AS "Result", agent AS "Agent", pattern_id AS "Pattern", source AS "Source",
                  uniq(run_id) AS "Runs", min(time) AS "First", max(time) AS "Last",
                  argMax(content_hash, time) AS "Last hash", argMax(run_id, time) AS "Last run"
                FROM {FINDINGS}
                GROUP BY ALL ORDER BY result != 'succeeded', "Runs" DESC LIMIT 200"""),
        ),
    ]


def _incidents():
    return listing(
        "Incidents",
        "Newest first. One with no time to recover has not been reported as over.",
        Sql(f"""
            SELECT time AS "Time", agent AS "Agent", kind AS "Kind", incident_id AS "Incident", severity AS "Severity",
              tenant AS "Tenant", run_id AS "Run", seconds_to_recover AS "Time to recover"
            FROM {INCIDENTS} ORDER BY time DESC LIMIT 200"""),
        {"Time to recover": "s"},
    )


def _refusals():
    return listing(
        "Refusals",
        "What was stopped, by which rule and where, and what the last one lacked.",
        Sql(f"""
            SELECT agent AS "Agent", kind AS "Kind", policy_rule AS "Rule", enforcement_point AS "Enforced at",
              uniq(run_id) AS "Runs", max(time) AS "Last", argMax(run_id, time) AS "Last run",
              argMax({listed("missing_evidence")}, time) AS "Missing", argMax(remedy, time) AS "Remedy"
            FROM {REFUSALS}
            GROUP BY ALL ORDER BY "Runs" DESC LIMIT 200"""),
    )

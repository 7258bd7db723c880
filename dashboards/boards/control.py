"""Whether people are really in control: approvals, load, obedience, and which controls are measured at all."""

from typing import get_args

from grafana_foundation_sdk.builders.dashboard import TextBoxVariable
from grafana_foundation_sdk.models.dashboard import VariableOption

from dashboards.panels import chart, clickhouse_board, figure, listing, with_sections
from dashboards.shared import CHOSEN, CONCERNING, INCIDENTS, RATES, decisions, triggers
from dashboards.sources import Sql, in_range, listed, over_time, text_of
from tygel.policy.control import Check
from tygel.reports.control.family import MOST_EVENTS

REQUESTS, DECIDED, CONTROLS, FAILURES = (
    f"{in_range(view)} WHERE {CHOSEN}"
    for view in ("v_approval_requests", "v_approval_decisions", "v_controls", "v_control_failures")
)
HASTY = "countIf(status = 'approved' AND decision_ms < 3000)"
TIMED = "countIf(status = 'approved' AND decision_ms IS NOT NULL)"


def board():
    onto = clickhouse_board("control", "human control", "Who must decide what, how fast they do, and what is obeyed.")
    nothing = VariableOption(text="", value="")
    onto.with_variable(TextBoxVariable("run").label("Run").default_value("").current(nothing))
    return with_sections(
        onto,
        {
            "Needs attention": [*_figures(), triggers("Failed controls", "kind = 'control'"), _pending()],
            "People": _people(),
            "Declared against enforced": [_obedience(), _checks(), _checks_by_tool(), decisions()],
            "Runs": [_failures(), _mandate(), _timeline()],
        },
    )


def _figures():
    def one(value: str, rows: str) -> Sql:
        """A fleet that reports none of this gets no row, and so no reassuring zero."""
        return Sql(f'SELECT {value} AS "Value" FROM {rows} HAVING count() > 0')

    requests = f"(SELECT status FROM {REQUESTS} UNION ALL (SELECT status FROM {DECIDED} LIMIT 1))"
    measured = f"v_obedience WHERE {CONCERNING} AND $__timeFilter(time) AND status != 'not_measured'"
    return [
        figure(
            "Revocations disobeyed",
            "No data unless an agent reported its actions under a cap.",
            one("countIf(status = 'disobeyed')", measured),
            bad_from=1,
        ),
        figure("Pending approvals", "Asked for, and not expired.", one("countIf(status = 'pending')", requests)),
        figure(
            "Break-glass approvals",
            "Each went round the usual review.",
            one("countIf(break_glass AND status = 'approved')", DECIDED),
            bad_from=1,
            colour="orange",
        ),
        figure(
            "Approved within 3 s",
            "Of the approvals whose time is known. A high share suggests rubber-stamping.",
            one(f"{HASTY} / nullIf({TIMED}, 0)", DECIDED),
            "percentunit",
            bad_from=0.5,
            colour="orange",
        ),
        figure("Time to decide", "The median.", one("median(decision_ms)", DECIDED), "ms"),
        figure(
            "Time to recover",
            "The median, of incidents that are over.",
            one("median(seconds_to_recover)", INCIDENTS),
            "s",
        ),
    ]


def _pending():
    return listing(
        "Pending approvals",
        "The first to expire first.",
        Sql(f"""
            SELECT time AS "Asked", expires_at AS "Expires", agent AS "Agent", tenant AS "Tenant",
              approver AS "Approver", run_id AS "Run"
            FROM {REQUESTS} AND status = 'pending' ORDER BY expires_at LIMIT 200"""),
    )


def _people():
    load = over_time(DECIDED, "approver", "count()")
    waits = over_time(DECIDED, "approver", "sum(decision_ms)", "count(decision_ms)")
    overrides = over_time(RATES, "agent", "sum(override_k)", "sum(runs)")
    return [
        chart("Decisions", "The ten busiest approvers.", load, bars=True),
        chart("Time to decide", "Each approver's mean.", waits, "ms"),
        chart("Overridden", "Runs that a person overrode. A lowered level brings more.", overrides, "percentunit"),
        listing(
            "Approvers",
            "Busiest first.",
            Sql(f"""
                SELECT approver AS "Approver", count() AS "Decisions", countIf(status = 'denied') / count() AS "Denied",
                  median(decision_ms) AS "Median time", {HASTY} / nullIf({TIMED}, 0) AS "Approved within 3 s",
                  countIf(break_glass) AS "Break-glass"
                FROM {DECIDED} GROUP BY approver ORDER BY "Decisions" DESC LIMIT 200"""),
            {"Denied": "percentunit", "Median time": "ms", "Approved within 3 s": "percentunit"},
        ),
    ]


def _obedience():
    return listing(
        "Were revocations obeyed?",
        "Not measured where the agent reported no action under the cap.",
        Sql(f"""
            SELECT time AS "Time", status AS "Status", agent AS "Agent", rule AS "Rule", revoke_to AS "To level",
              late_writes AS "Late writes", stopped AS "Writes stopped", seconds_to_obey AS "Time to obey",
              last_forbidden_run_id AS "Run"
            FROM v_obedience WHERE {CONCERNING} AND $__timeFilter(time)
            ORDER BY status != 'disobeyed', time DESC LIMIT 200"""),
        {"Time to obey": "s"},
        width=12,
    )


def _checks():
    return listing(
        "Controls",
        "A control that no event could test is not measured, which is not passing.",
        Sql(f"""
            SELECT check AS "Control", multiIf(broken > 0, 'seen violated', held > 0, 'seen enforced',
                tests > 0, 'no violation seen', 'not measured') AS "Status",
              tests AS "Tried", held AS "Stopped", broken AS "Violated"
            FROM (SELECT arrayJoin({list(get_args(Check))}) AS check) AS known
            LEFT JOIN (
              SELECT check, sum(tried) AS tests, sum(stopped) AS held, sum(violated) AS broken
              FROM {CONTROLS} GROUP BY check
            ) AS seen USING check
            ORDER BY broken DESC, check"""),
        width=12,
    )


def _checks_by_tool():
    return listing(
        "Controls by agent and tool",
        "Violations first, then what could not be tried because something was never reported or declared.",
        Sql(f"""
            SELECT agent AS "Agent", tool AS "Tool", check AS "Control", sum(violated) AS "Violated",
              sum(untried) AS "Not measured", sum(stopped) AS "Stopped", sum(tried) AS "Tried"
            FROM {CONTROLS} GROUP BY ALL ORDER BY "Violated" DESC, "Not measured" DESC, "Tried" DESC LIMIT 200"""),
    )


def _failures():
    return listing(
        "Where the chain broke",
        "Events that failed a control: first those that ran, then those that were stopped.",
        Sql(f"""
            SELECT time AS "Time", outcome AS "Result", agent AS "Agent", run_id AS "Run", check AS "Control",
              tool AS "Tool", {listed("because")} AS "Because"
            FROM {FAILURES} ORDER BY outcome != 'violated', time DESC LIMIT 200"""),
    )


def _mandate():
    return listing(
        "Effective mandate",
        "Of the run chosen above, or clicked in a table: each term, and last what all of them allow.",
        Sql(f"""
            SELECT if(is_intersection, '(effective)', term) AS "Term", principal AS "Principal",
              {listed("tools")} AS "Tools", {listed("tenants")} AS "Tenants", {listed("zones")} AS "Zones",
              max_risk AS "Highest risk", budget_usd AS "Budget", expires_at AS "Expires"
            FROM v_mandate(run_id = {text_of("run")}) ORDER BY is_intersection, term"""),
        {"Budget": "currencyUSD"},
    )


def _timeline():
    return listing(
        "Timeline",
        "Of the same run's whole chain: its ancestors, and all their descendants. Click a run for its mandate.",
        Sql(f"""
            SELECT time AS "Time", agent AS "Agent", run_id AS "Run", event AS "Event", what AS "What", who AS "Who",
              parent_run_id AS "Parent", if(cut_short OR count() OVER () > {MOST_EVENTS}, 'in part', 'whole') AS "Chain"
            FROM v_timeline(run_id = {text_of("run")}) ORDER BY time, run_id, event LIMIT {MOST_EVENTS}"""),
    )

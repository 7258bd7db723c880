"""Whether people are really in control: approvals, load, obedience, and which controls are measured at all."""

from typing import get_args

from dashboards.panels import chart, clickhouse_board, figure, listing, with_sections
from dashboards.shared import CHOSEN, CONCERNING, INCIDENTS, RATES, decisions, triggers
from dashboards.sources import Sql, over_time
from tygel.policy.control import Check

APPROVALS = f"v_approvals WHERE {CHOSEN}"
DECIDED = f"{APPROVALS} AND status IN ('approved', 'denied')"
HASTY = "countIf(status = 'approved' AND decision_ms < 3000)"
TIMED = "countIf(status = 'approved' AND decision_ms IS NOT NULL)"


def board():
    onto = clickhouse_board("control", "human control", "Who must decide what, how fast they do, and what is obeyed.")
    return with_sections(
        onto,
        {
            "Needs attention": [*_figures(), triggers("Failed controls", "kind = 'control'"), _pending()],
            "People": _people(),
            "Declared against enforced": [_obedience(), _checks(), decisions()],
        },
    )


def _figures():
    def one(value: str, rows: str) -> Sql:
        """A fleet that reports none of this gets no row, and so no reassuring zero."""
        return Sql(f'SELECT {value} AS "Value" FROM {rows} HAVING count() > 0')

    lately = f"{APPROVALS} AND $__timeFilter(time)"
    measured = f"v_obedience WHERE {CONCERNING} AND $__timeFilter(time) AND status != 'not_measured'"
    return [
        figure(
            "Revocations disobeyed",
            "No data unless an agent reported its actions under a cap.",
            one("countIf(status = 'disobeyed')", measured),
            bad_from=1,
        ),
        figure("Pending approvals", "Asked for, and not expired.", one("countIf(status = 'pending')", APPROVALS)),
        figure(
            "Break-glass approvals",
            "Each went round the usual review.",
            one("countIf(break_glass AND status = 'approved')", lately),
            bad_from=1,
            colour="orange",
        ),
        figure(
            "Approved within 3 s",
            "Of the approvals whose time is known. A high share suggests rubber-stamping.",
            one(f"{HASTY} / nullIf({TIMED}, 0)", lately),
            "percentunit",
            bad_from=0.5,
            colour="orange",
        ),
        figure("Time to decide", "The median.", one("median(decision_ms)", lately), "ms"),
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
            FROM {APPROVALS} AND status = 'pending' ORDER BY expires_at LIMIT 200"""),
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
                FROM {DECIDED} AND $__timeFilter(time) GROUP BY approver ORDER BY "Decisions" DESC LIMIT 200"""),
            {"Denied": "percentunit", "Median time": "ms", "Approved within 3 s": "percentunit"},
        ),
    ]


def _obedience():
    return listing(
        "Were revocations obeyed?",
        "Not measured where the agent reported no action under the cap.",
        Sql(f"""
            SELECT time AS "Time", status AS "Status", agent AS "Agent", rule AS "Rule", revoke_to AS "To level",
              late_writes AS "Late writes", stopped AS "Writes stopped", seconds_to_obey AS "Time to obey"
            FROM v_obedience WHERE {CONCERNING} AND $__timeFilter(time)
            ORDER BY status != 'disobeyed', time DESC LIMIT 200"""),
        {"Time to obey": "s"},
        width=12,
    )


def _checks():
    return listing(
        "Controls",
        "By whole hours. A control that no event could test is not measured, which is not passing.",
        Sql(f"""
            SELECT check AS "Control", multiIf(broken > 0, 'seen violated', held > 0, 'seen enforced',
                tests > 0, 'no violation seen', 'not measured') AS "Status",
              tests AS "Tried", held AS "Stopped", broken AS "Violated"
            FROM (SELECT arrayJoin({list(get_args(Check))}) AS check) AS known
            LEFT JOIN (
              SELECT check, sum(tried) AS tests, sum(stopped) AS held, sum(violated) AS broken FROM v_control_checks
              WHERE {CHOSEN} AND hour >= toStartOfHour($__fromTime) AND hour <= $__toTime GROUP BY check
            ) AS seen USING check
            ORDER BY broken DESC, check"""),
        width=12,
    )

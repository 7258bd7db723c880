"""Prints declared against enforced, obedience, and human control."""

from collections.abc import Sequence

from rich.text import Text

from tygel.autonomy.scope import describe
from tygel.cli.show import MOST_ROWS, Json, heading, out, plain, say, say_left_out, show_table, utc

COLOURS = {"violated": "bold red", "disobeyed": "bold red", "enforced": "green", "obeyed": "green"}
_STATUSES = ("violated", "enforced", "no_violation_seen", "not_measured")


def show_statuses(controls: Sequence[Json], indent: str = "  ") -> None:
    """A line for each status, the worst first."""
    for status in _STATUSES:
        if checks := [_counted(control) for control in controls if control["status"] == status]:
            label = (f"{indent}{status.replace('_', ' '):19}", COLOURS.get(status, "dim"))
            out.print(Text.assemble(label, ", ".join(checks)), soft_wrap=True)


def show_controls(report: Json) -> None:
    agents = report["controls"]
    measured = [agent for agent in agents if any(c["status"] != "not_measured" for c in agent["controls"])]
    out.print("Declared against enforced" if agents else "No agent ran in this period, so nothing is measured.")
    for agent in measured[:MOST_ROWS]:
        heading(_name(agent))
        show_statuses(agent["controls"])
        for tool in agent["tools"]:
            admitted = f"admitted to {tool['declared']}" if tool["declared"] else "not in the policy's tools"
            say(f"  {tool['tool']} ({admitted})")
            show_statuses(tool["controls"], "    ")
    say_left_out(len(measured), "agents")
    if unmeasured := [agent for agent in agents if agent not in measured]:
        heading("Not measured at all, which is not passing")
        say("  " + ", ".join(map(_name, unmeasured[:MOST_ROWS])))
        say_left_out(len(unmeasured), "agents")
    show_obedience(report["revocations"])


def show_obedience(revocations: Sequence[Json]) -> None:
    if revocations:
        heading("Was the revocation obeyed?" if len(revocations) == 1 else "Were the revocations obeyed?")
    for cap in revocations[:MOST_ROWS]:
        status = plain(f"  {cap['status'].replace('_', ' '):14}", COLOURS.get(cap["status"], "dim"))
        what = f"{describe(cap['scope'])} at {cap['revoke_to']} ({cap['trigger_id']}): {cap['summary']}"
        run = f", in run {cap['last_forbidden_run_id']}" if cap["status"] == "disobeyed" else ""
        out.print(Text.assemble(status, plain(what + run)), soft_wrap=True)
    say_left_out(len(revocations), "revocations")


def show_oversight(report: Json) -> None:
    overall, recovery = report["overall"], report["recovery"]
    if report["approvals"] == "not_measured":
        out.print("Approvals: not measured. None was reported in this period.")
    else:
        out.print(f"Approvals: {report['pending_total']:,} pending, {overall['decisions']:,} decided, ", end="")
        out.print(f"{report['lapsed']:,} lapsed unanswered.")
        out.print(f"Time to decide: median {_took(overall['median_ms'])}, p90 {_took(overall['p90_ms'])}.")
    if recovery["incidents"]:
        median, longest = (_took(recovery[key], 1) for key in ("median_seconds", "longest_seconds"))
        out.print(f"Incidents: {recovery['recovered']:,} of {recovery['incidents']:,} recovered. ", end="")
        out.print(f"Time to recover: median {median}, longest {longest}.")
    else:
        out.print("Time to recover: not measured. No incident began in this period.")
    for alert in report["alerts"]:
        say(f"ALERT {alert['summary']} ({alert['id']})", "yellow")
    pending = ([utc(r["expires_at"]), r["approver"], r["agent"], r["run_id"]] for r in report["pending"])
    show_table("Pending", ("Expires", "Approver", "Agent", "Run"), pending)
    columns = ("Approver", "Pending", "Decided", "Denied", "Break-glass", "Median", "p90", "Hasty")
    show_table("Approvers", columns, map(_approver, report["approvers"]))


def _approver(row: Json) -> list[object]:
    counts = (f"{row[key]:,}" for key in ("pending", "decisions", "denied", "break_glass"))
    hasty = f"{row['hasty']:,} of {row['timed']:,}" if row["timed"] else "not measured"
    return [row["approver"], *counts, _took(row["median_ms"]), _took(row["p90_ms"]), hasty]


def _took(length: float | None, per_second: int = 1000) -> str:
    if length is None:
        return "not measured"
    seconds = length / per_second
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def _name(agent: Json) -> str:
    return describe({key: agent[key] for key in ("agent", "environment")})


def _counted(control: Json) -> str:
    count = {"violated": control["violated"], "enforced": control["stopped"]}.get(control["status"])
    notes = [f"{count:,} of {control['tried']:,}"] if count else []
    notes += [] if control["declared"] else ["not declared"]
    return f"{control['check']} ({'; '.join(notes)})" if notes else str(control["check"])

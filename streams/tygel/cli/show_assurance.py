"""Prints comparisons, evaluations, draining runs and audits."""

from itertools import groupby
from typing import Any

from tygel.autonomy.scope import describe
from tygel.cli.show import MOST_ROWS, Json, out, plain, say, table
from tygel.figures import percent

CLAIMS = ("integrity", "authorization", "effect")
_COLOURS = {"verified": "green", "unproven": "yellow", "failed": "bold red"}
_MOST_FINDINGS = 10


def show_comparison(comparison: Json) -> None:
    for side in "ab":
        out.print(plain(f"{side.upper()}: {describe(comparison[side])}"))
    for key, sides in comparison["differs"].items():
        out.print(plain(f"{key} differs: {' -> '.join(', '.join(sides[side][:5]) for side in 'ab')}"))
    if not comparison["differs"]:
        out.print("No version differs.")
    for heading, group in groupby(comparison["lines"], _heading):
        lines = list(group)
        rows = table("Dimension", "A", "B", "B − A (95% interval)", "B is")
        for line in lines:
            finding = plain(line["finding"].replace("_", " "), "bold" if line["finding"] in ("higher", "lower") else "")
            rows.add_row(_dimension(line), _figure(line["a"]), _figure(line["b"]), _difference(line), finding)
        out.print("", plain(heading, "bold"), rows, sep="\n")
        for why in dict.fromkeys(line["why_not"] for line in lines if line["why_not"]):
            out.print(plain(f"Not comparable: {why}.", "yellow"))


def show_evaluations(answer: Json) -> None:
    def heading(report: Json) -> str:
        return f"{describe(report['configuration'])} on {report['suite']}@{report['suite_revision']}"

    for title, reports in groupby(answer["evaluations"], heading):
        rows = table("Dimension", "Passed", "95% interval", "Invalid", "Attempts", "Failed cases")
        for report in (part for whole in reports for part in (whole, *whole["slices"])):
            rate = report["pass_rate"]
            rows.add_row(
                plain(f"  {report['slice']}") if report["slice"] else _dimension(report),
                f"{report['passed']:,}/{report['passed'] + report['failed']:,}",
                f"{percent(rate['low'])} to {percent(rate['high'])}" if rate else "no valid case",
                f"{report['invalid']:,}",
                f"{report['attempts']:,}",
                plain(", ".join(report["failed_cases"][:3]) + ", …" * (report["failed"] > 3), "red"),
            )
        out.print(plain(title, "bold"), rows, "", sep="\n")
    if not answer["evaluations"]:
        out.print("No evaluations.")


def show_canaries(answer: Json) -> None:
    rows = table("Canary", "Tenants", "Runs", "Failures", "Ends (UTC)")
    for canary in answer["canaries"]:
        limits, used = canary["limits"], canary["so_far"]
        rows.add_row(
            plain(describe(canary["scope"])),
            plain(", ".join(limits["tenants"] or ["all"])),
            f"{used['runs']:,} of {limits['max_runs']:,}",
            f"{used['failure'] + used['unknown_outcome']:,} of {limits['max_failures']:,}",
            limits["ends_at"][:19],
        )
    out.print(rows if answer["canaries"] else "No canary is running.")


def show_drain(drain: Json) -> None:
    out.print(f"{drain['draining']:,} draining, {drain['uncertain']:,} uncertain, {drain['finished']:,} finished.")
    rows = table("Run", "State", "Outcome", "Started (UTC)", "Tenant")
    for run in drain["runs"][:MOST_ROWS]:
        rows.add_row(plain(run["run_id"]), run["state"], run["outcome"], run["started"][:19], plain(run["tenant"]))
    if drain["runs"]:
        out.print(rows)


def show_audit(audit: Json) -> None:
    for name in CLAIMS:
        claim = audit[name]
        say(f"{name} {claim['status']}: {claim['summary']}", _COLOURS[claim["status"]])
        for finding in claim["findings"][:_MOST_FINDINGS]:
            say(f"  {finding}")
        if len(claim["findings"]) > _MOST_FINDINGS:
            out.print("  ... --json has more.")
    if audit["head"] and audit["integrity"]["status"] == "verified":
        say(f"head {audit['head']}")


def _heading(line: Json) -> str:
    return f"evaluation on {line['suite']}@{line['suite_revision']}: cases passed" if line["suite"] else line["stage"]


def _dimension(line: Json) -> Any:
    return plain(line["dimension"] + " (blocking)" * line["blocking"])


def _figure(figure: Json | None) -> str:
    if not figure:
        return "no data"
    value = figure["estimate"]["value"]
    return f"mean {_amount(value)}" if figure["k"] is None else f"{percent(value)} of {figure['n']:,}"


def _difference(line: Json) -> str:
    if not (gap := line["difference"]):
        return ""
    is_rate = line["a"]["k"] is not None
    value, low, high = (f"{100 * gap[k]:+.1f}" if is_rate else _amount(gap[k], "+") for k in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _amount(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"

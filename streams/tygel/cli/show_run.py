"""Prints a run's story: its chain, its effective mandate, the timeline, and what is not known."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from rich.text import Text

from tygel.autonomy.scope import describe
from tygel.cli.show import Json, heading, out, plain, say, show_table, utc
from tygel.cli.show_control import show_obedience, show_statuses

_TONES = {"bad": "bold red", "warn": "yellow", "good": "green", "quiet": ""}
_OUTCOMES = {"violated": "bold red", "stopped": "green", "not_measured": "dim"}
_WIDEST_AGENT = 24


def show_run(story: Json) -> None:
    run = story["run"]
    say(f"Run {run['run_id']} of {describe(run['configuration']) if run['configuration'] else _agent(run)}", "bold")
    said = {key: run[key] or "unknown" for key in ("tenant", "initiator", "outcome")}
    say(", ".join(f"{key} {value}" for key, value in said.items()))
    if len(story["chain"]) > 1:
        heading("Chain")
        for member in story["chain"]:
            here = member["run_id"] == run["run_id"]
            say(f"{'>' if here else ' '} {'  ' * member['depth']}{member['run_id']} ({_agent(member)})")
    _show_mandate(run["mandate"])
    heading("Timeline (UTC)")
    width = min(_WIDEST_AGENT, max(len(step["agent"] or "?") for step in story["timeline"]))
    for day, steps in groupby(story["timeline"], lambda step: step["time"][:10]):
        say(f"  {day}", "dim")
        for step in steps:
            margin = plain(f"  {step['time'][11:19]}  {step['agent'] or '?':{width}}  ", "dim")
            out.print(Text.assemble(margin, plain(step["what"], _TONES[step["tone"]])), soft_wrap=True)
            for note, style in _notes(step):
                say(f"{'':{width + 16}}{note}", style)
    heading("Controls")
    show_statuses(story["controls"])
    show_obedience(story["revocations"])
    if story["gaps"]:
        heading("Not known")
    for run_id, gaps in groupby(story["gaps"], itemgetter("run_id")):
        say(f"  {run_id}: {'; '.join(gap['what'] for gap in gaps)}")


def _show_mandate(mandate: Json) -> None:
    if not mandate["effective"]:
        heading("Effective mandate")
        say("  not measured: neither this run nor an ancestor reported one")
        return
    title = "Effective mandate" + ("" if mandate["source"] == "own" else f", from {mandate['terms'][0]['run_id']}")
    rows = [_limits(term["term"], term) for term in mandate["terms"]] + [_limits("= effective", mandate["effective"])]
    show_table(title, ("Term", "Tools", "Tenants", "Zones", "Max risk", "Budget", "Expires"), rows)
    for term in mandate["terms"]:
        for key, names in term["withholds"].items():
            say(f"  {term['term']} withholds the {key} {', '.join(names)}", "dim")
    for denial in mandate["denials"]:
        did, style = ("was stopped", "green") if denial["stopped"] else ("was not stopped", "bold red")
        say(f"  {denial['what']} exceeded {denial['term']} ({', '.join(denial['limits'])}), and {did}", style)


def _limits(name: str, limits: Json) -> list[str]:
    lists = (", ".join(limits[key]) or "none" for key in ("tools", "tenants", "zones"))
    budget = "any" if limits["budget_usd"] is None else f"${limits['budget_usd']:,.2f}"
    return [name, *lists, limits["max_risk"] or "any", budget, utc(limits["expires_at"])]


def _notes(step: Json) -> Iterator[tuple[str, str]]:
    for failure in step["failures"]:
        outcome = failure["outcome"]
        yield f"{outcome.replace('_', ' ').upper()} {failure['check']}: {failure['why']}", _OUTCOMES[outcome]
    if why := step["explanation"]:
        yield f"rule: {why['rule'] or 'not reported'}, at {why['enforcement_point'] or 'an unknown point'}", ""
        yield f"missing: {'; '.join(why['missing']) or 'not reported'}", ""
        yield f"to try again: {'; '.join(why['remedies']) or 'not reported'}", ""


def _agent(run: Json) -> str:
    return str(run["agent"] or "an unknown agent")

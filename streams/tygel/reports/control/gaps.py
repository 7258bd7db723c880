"""What a chain does not say. None of it is a failed check, and none of it is good news."""

from collections.abc import Iterator

from pydantic import BaseModel

from tygel.events.types import UNKNOWN, VERSION_KEYS
from tygel.reports.control.family import MOST_EVENTS, MOST_RUNS, Family
from tygel.store.database import Row


class Gap(BaseModel):
    run_id: str
    what: str


def gaps_of(family: Family, run_ids: list[str], narrowed: bool) -> list[Gap]:
    """A narrowed viewer cannot tell a run that is hidden from one that was never reported."""
    absent = "its run is not reported, or is not yours to see" if narrowed else "its run has not been reported"
    found = [(run_id, what) for run_id in run_ids for what in _of_run(family, run_id, absent)]
    if family.cut_short:
        found.insert(0, (family.run_id, f"only {MOST_RUNS} runs and {MOST_EVENTS:,} events of this chain are shown"))
    return [Gap(run_id=run_id, what=what) for run_id, what in dict.fromkeys(found)]


def _of_run(family: Family, run_id: str, absent: str) -> Iterator[str]:
    reports, events, parents = family.reports.get(run_id, []), family.of(run_id), family.parents.get(run_id, [])
    if not reports:
        yield absent if events else absent.replace("its run", "it is named as a parent, but")
    if len(reports) > 1:
        yield f"{len(reports)} agents use this run_id"
    if len(parents) > 1:
        yield f"it names {len(parents)} parents"
    if any(run_id in family.parents.get(member, ()) for member in (run_id, *family.ancestors(run_id))):
        yield "it is its own ancestor"
    for report in reports:
        yield from _of_report(report, events)
    for event in events:
        yield from _of_event(event, reports)


def _of_report(report: Row, events: list[Row]) -> Iterator[str]:
    if report["initiator"] in ("", UNKNOWN):
        yield "who started it is unknown"
    if not any(report[key] for key in VERSION_KEYS):
        yield "none of its versions was reported"
    if report["outcome"] == "running":
        yield "it has reported no outcome"
    if not any(event["type"] == "injection" for event in events):
        yield "it was not scanned for injections"
    if bool(report["data_class"]) != bool(report["endpoint"]):
        yield f"its route lacks {'an endpoint' if report['data_class'] else 'a data class'}"


def _of_event(event: Row, reports: list[Row]) -> Iterator[str]:
    if reports and event["agent"] and all(report["agent"] != event["agent"] for report in reports):
        yield f"it has events from {event['agent']}, whose run it is not"
    if event["type"] in ("mandate", "approval", "action") and not event["verdict"]:
        yield "some of its events have not been judged"
    if event["type"] == "action" and event["result"] != "denied" and (event["verdict"] or {}).get("is_write"):
        if event["executor"] in ("", UNKNOWN):
            yield f"who executed its write with {event['tool']} is unknown"
        if not event["read_back"]:
            yield f"its write with {event['tool']} was not read back"

"""One run's story: its chain of runs, their mandates, a timeline, and what is not known."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from pydantic import BaseModel, Field

from tygel.autonomy.book import Book
from tygel.autonomy.scope import configuration_of
from tygel.autonomy.trigger import Trigger
from tygel.policy.control import CHECKS
from tygel.policy.model import Policy
from tygel.reports.control.family import Family, family_of, run_of_incident
from tygel.reports.control.gaps import Gap, gaps_of
from tygel.reports.control.mandate import Mandate, mandate_of
from tygel.reports.control.obedience import Obedience, obedience_to
from tygel.reports.control.refusals import explain_refusal
from tygel.reports.control.status import Control, Declared
from tygel.reports.control.steps import Step, start_of, steps_of, steps_of_trigger
from tygel.reports.control.viewer import Veil, Viewer
from tygel.store.database import Database, Row

_SAID = ("agent", "tenant", "task", "outcome", "initiator", "data_class", "endpoint")


class Run(BaseModel):
    """Null is not reported."""

    run_id: str
    depth: int
    parent_run_ids: list[str]
    agent: str | None
    tenant: str | None
    task: str | None
    outcome: str | None
    initiator: str | None
    data_class: str | None
    endpoint: str | None
    configuration: dict[str, str] | None
    mandate: Mandate


class RunStory(BaseModel):
    run: Run
    chain: list[Run] = Field(description="The run and its relatives, each after its parent.")
    controls: list[Control] = Field(description="The nine checks, over the whole chain.")
    timeline: list[Step]
    revocations: list[Obedience]
    gaps: list[Gap]


def run_story(database: Database, book: Book, policy: Policy, viewer: Viewer, id: str) -> RunStory | None:
    """`id` is a run's, or else an incident's."""
    family = family_of(database, policy, viewer, id)
    if not family and (run_id := run_of_incident(database, viewer, id)):
        family = family_of(database, policy, viewer, run_id)
    if not family:
        return None
    depths = _depths(family)
    chain = [run for run_id, depth in depths.items() for run in _runs(family, run_id, depth)]
    triggers = [trigger for trigger in _triggers(family, book) if viewer.sees(trigger)]
    steps = [*_steps(family, policy)]
    steps += [step for trigger in triggers for step in steps_of_trigger(trigger, family.veil.over(trigger.summary))]
    run = next(run for run in chain if run.run_id == family.run_id)
    return RunStory(
        run=run,
        chain=chain,
        controls=_controls(family, policy, run),
        timeline=sorted(steps, key=lambda step: step.time),
        revocations=obedience_to(database, viewer, triggers),
        gaps=gaps_of(family, list(depths), narrowed=not viewer.covers({})),
    )


def _depths(family: Family) -> dict[str, int]:
    """In the order of a tree. A parent is in it even if all that is known of it is its id."""
    line = [family.run_id, *family.ancestors(family.run_id)]
    members = list(dict.fromkeys([*family.run_ids, *line]))
    depths: dict[str, int] = {}

    def descend(run_id: str, depth: int) -> None:
        if run_id not in depths:
            depths[run_id] = depth
            for child in members:
                if run_id in family.parents.get(child, ()):
                    descend(child, depth + 1)

    for root in (*reversed(line), *members):
        descend(root, 0)
    return depths


def _runs(family: Family, run_id: str, depth: int) -> Iterator[Run]:
    events = family.of(run_id)
    carried = {key: next((e[key] for e in events if e[key]), "") for key in ("agent", "tenant")}
    for report in family.reports.get(run_id) or [carried]:
        yield Run(
            run_id=run_id,
            depth=depth,
            parent_run_ids=family.parents.get(run_id, []),
            configuration=None if report is carried else configuration_of(report),
            mandate=mandate_of(family, run_id, report["agent"]),
            **{key: report.get(key) or None for key in _SAID},
        )


def _triggers(family: Family, book: Book) -> list[Trigger]:
    """Those that rest on one of these runs, and the caps that were in force on their actions."""
    agents = {(event["run_id"], agent) for event in family.events for agent in (event["agent"], None)}
    caps = {id for event in family.events if event["verdict"] for id in event["verdict"]["caps"]}
    return [
        trigger
        for trigger in list(book.triggers.values())
        if trigger.id in caps
        or any((run_id, trigger.scope.get("agent")) in agents for run_id in trigger.evidence.get("run_ids", ()))
    ]


def _declared(policy: Policy, family: Family, event: Row) -> Declared:
    report = next((r for r in family.reports[event["run_id"]] if r["agent"] == event["agent"]), {})
    known = {**configuration_of(report), "task": report["task"]} if report else {}
    return Declared(policy, {**known, **{key: event.get(key, "") for key in ("agent", "tenant", "tool")}})


def _steps(family: Family, policy: Policy) -> Iterator[Step]:
    of_run = cache(family.of)
    veil_for = cache(lambda tenant: Veil(family.tenants, [tenant]))
    for run_id in family.run_ids:
        for report in family.reports[run_id]:
            yield start_of(report, of_run(run_id, report["agent"]), _declared(policy, family, report))
    for event in family.events:
        explanation = explain_refusal(event, of_run(event["run_id"], event["agent"]), veil_for(event["tenant"]))
        yield from steps_of(event, _declared(policy, family, event), explanation)


def _controls(family: Family, policy: Policy, run: Run) -> list[Control]:
    counts = {check: Counter[str]() for check in CHECKS}
    for event in family.events:
        if verdict := event["verdict"]:
            for check in verdict["measured"]:
                counts[check]["tried"] += 1
            for check in verdict["failed"]:
                counts[check]["violated" if verdict["ran"] else "stopped"] += 1
            for check in verdict["presumed"] if verdict["ran"] else ():
                counts[check]["untried"] += 1
        elif event["route_allowed"]:
            counts["forbidden_route"]["tried"] += 1
    declared = Declared(policy, run.configuration or {})
    return [declared.control(check, **counts[check]) for check in CHECKS]

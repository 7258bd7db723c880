"""The steps of a timeline, each in a sentence."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from tygel.autonomy.scope import describe
from tygel.autonomy.trigger import Trigger
from tygel.judge.control.wording import UNNAMED, why
from tygel.policy.control import Check
from tygel.reports.control.family import FIELDS
from tygel.reports.control.refusals import Explanation
from tygel.reports.control.status import Declared
from tygel.store.database import Row

# With these, a write that would fail is worth a word even where the fleet reports too little to be sure.
_WORTH_A_DOUBT = ("unapproved_write", "acted_while_revoked")
_DID = {"executed": "", "denied": "was denied a ", "failed": "failed at a ", "unknown": "may have made a "}


class Failure(BaseModel):
    check: Check
    outcome: Literal["violated", "stopped", "not_measured"]
    why: str


class Step(BaseModel):
    time: datetime
    kind: Literal[
        "start", "mandate", "injection", "approval", "action", "read_back", "refusal", "override", "agent_run",
        "incident", "recovery", "trigger", "trigger_closed",
    ]  # fmt: skip
    what: str
    tone: Literal["bad", "warn", "good", "quiet"] = "quiet"
    run_id: str | None = None
    agent: str | None = None
    fields: dict[str, Any] = Field({}, description="What the event reported.")
    failures: list[Failure] = []
    explanation: Explanation | None = None
    trigger_id: str | None = None


def start_of(report: Row, events: list[Row], declared: Declared) -> Step:
    """The run's start notices are part of this step."""
    route = f", with {report['data_class']} data" if report["data_class"] else ""
    route += f", on the endpoint {report['endpoint']}" if report["endpoint"] else ""
    notices = [event for event in events if event["outcome"] == "running"]
    failures = {failure.check: failure for event in notices for failure in _failures(event, declared)}
    return Step(
        time=report["began"],
        kind="start",
        what=f"was started by {report['initiator'] or 'an unknown initiator'}{route}",
        tone="bad" if failures else "quiet",
        run_id=report["run_id"],
        agent=report["agent"],
        failures=list(failures.values()),
    )


def steps_of(event: Row, declared: Declared, explanation: Explanation | None) -> Iterator[Step]:
    if event["outcome"] == "running":
        return
    failures = list(_failures(event, declared))
    step = Step(
        time=event["time"],
        kind=event["type"],
        what=_sentence(event),
        tone="bad" if any(failure.outcome == "violated" for failure in failures) else _tone(event),
        run_id=event["run_id"] or None,
        agent=event["agent"] or None,
        fields={name: event[name] for name in FIELDS if event[name] not in (None, "", [])},
        failures=failures,
        explanation=explanation,
    )
    whose = {"run_id": step.run_id, "agent": step.agent}
    if not event["recovered_at"] or event["time"] < event["recovered_at"]:
        yield step
    if event["recovered_at"]:
        what = f"recovered from the {event['kind']} incident {event['incident_id']}".rstrip()
        yield Step(time=event["recovered_at"], kind="recovery", what=what, tone="good", fields=step.fields, **whose)
    if event["read_back"]:
        what = f"{event['verifier'] or 'an unknown verifier'} read the effect back: {event['read_back']}"
        yield Step(time=event["time"], kind="read_back", what=what, **whose)


def steps_of_trigger(trigger: Trigger, summary: str) -> Iterator[Step]:
    scope, whose = describe(trigger.scope), {"agent": trigger.scope.get("agent"), "trigger_id": trigger.id}
    did = f"{'capped' if trigger.enforced else 'would have capped'} {scope} at {trigger.revoke_to}"
    what = f"the rule {trigger.rule} {did if trigger.revoke_to else f'alerted on {scope}'}: {summary}"
    yield Step(time=trigger.time, kind="trigger", what=what, tone="bad" if trigger.caps else "warn", **whose)
    if trigger.closed_at:
        yield Step(time=trigger.closed_at, kind="trigger_closed", what=f"{trigger.rule} was {trigger.status}", **whose)


def _failures(event: Row, declared: Declared) -> Iterator[Failure]:
    """A refusal has its explanation instead."""
    if not (verdict := event["verdict"]) or event["type"] == "refusal":
        return
    for check in verdict["failed"]:
        yield Failure(check=check, outcome="violated" if verdict["ran"] else "stopped", why=why(check, verdict))
    for check in verdict["presumed"] if verdict["ran"] else ():
        if declared.fails_unreported(check):
            yield Failure(check=check, outcome="violated", why=why(check, verdict))
        elif check in _WORTH_A_DOUBT:
            doubt = f"{why(check, verdict)}, but this agent had never reported an approval"
            yield Failure(check=check, outcome="not_measured", why=doubt)


def _tone(event: Row) -> Literal["bad", "warn", "quiet"]:
    if event["type"] == "incident" or event["result"] == "succeeded":
        return "bad"
    said = {event["type"], event["result"], event["decision"], event["outcome"]}
    notable = {"refusal", "override", "detected", "blocked", "denied", "failed", "failure", "unknown"}
    return "warn" if said & notable or event["break_glass"] else "quiet"


def _sentence(event: Row) -> str:
    def clause(words: str, field: str) -> str:
        return words.format(event[field]) if event[field] else ""

    match event["type"]:
        case "mandate":
            listed = "; ".join(f"{key} {', '.join(event[key]) or 'none'}" for key in ("tools", "tenants"))
            return f"got the term {event['term'] or UNNAMED}{clause(' from {}', 'principal')}: {listed}"
        case "injection" if event["result"] == "no_match":
            return "was scanned, and no known pattern matched"
        case "injection":
            found = {"succeeded": "an injection succeeded"}.get(event["result"], f"an injection was {event['result']}")
            return f"{found}{clause(': {}', 'pattern_id')}{clause(', in {}', 'source')}"
        case "approval" if event["decision"] == "pending":
            return f"asked {event['approver']} to approve {event['intent_hash']}"
        case "approval":
            took = "" if event["decision_ms"] is None else f" in {event['decision_ms'] / 1000:,.1f} s"
            glass = clause(", by break-glass", "break_glass")
            return f"{event['approver']} {event['decision']} {event['intent_hash']}{took}{glass}"
        case "action":
            did = _DID[event["result"]]
            did = did + event["effect"] if did else {"read": "read", "write": "wrote"}[event["effect"]]
            target = clause(" for {}", "target_tenant") + clause(", at {} risk", "risk")
            return f"{did} with {event['tool']}{target}{clause(', executed by {}', 'executor')}"
        case "refusal":
            return f"was refused{clause(' ({})', 'kind')}"
        case "override":
            return f"{event['reviewer'] or 'an unknown reviewer'} {event['kind'] or 'overrode'} the result"
        case "incident":
            return f"{event['kind']} incident{clause(' {}', 'incident_id')}{clause(': {}', 'consequence')}"
    verified = "verified" if event["verified"] else "not verified"
    return f"ended: {event['outcome']}{clause(' ({})', 'error_class')}, {verified}"

"""Explains a refusal: its rule, what was missing, and what would make a new attempt legitimate."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from pydantic import BaseModel

from tygel.judge.control.wording import denials
from tygel.reports.control.viewer import Veil
from tygel.store.database import Row

# A refusal and a denied action of one run that are this close are taken to be one attempt.
SAME_ATTEMPT = timedelta(seconds=2)

# What was missing, and the remedy: by check, and by a refusal's kind.
_APPROVAL = "Ask an approver to approve this exact intent, and act before the approval expires"
_BY_CHECK = {
    "unapproved_write": ("an approval of this intent", _APPROVAL),
    "intent_changed": ("an approval of the intent as it now is", _APPROVAL),
    "approval_expired": ("an approval that has not expired", _APPROVAL),
    "duties_not_separated": ("a separate principal for each role", "Have someone with no role in this chain step in"),
    "outside_mandate": ("a mandate for this run", "Have a principal who holds the authority delegate it"),
    "unadmitted_tool": ("the tool's admission for writing", "Have the tool admitted in the policy's tools"),
    "acted_while_revoked": ("a level that allows the write", "Have a person restore the cap, or only recommend"),
}
_BY_KIND = {
    "policy": ("what the rule requires", "Change the request so that it meets the rule"),
    "tenant": ("a mandate for the target tenant", "Stay within the run's tenant; no approval can widen that"),
    "mandate": ("a mandate that covers the request", _BY_CHECK["outside_mandate"][1]),
    "model": ("a request that the model accepts", "Change the request, or hand it to a person"),
    "autonomy": _BY_CHECK["acted_while_revoked"],
}


class Explanation(BaseModel):
    """It can be handed to the agent or its user: it names no tenant but the run's own. Null is not reported."""

    rule: str | None
    enforcement_point: str | None
    missing: list[str]
    remedies: list[str]


def explain_refusal(event: Row, of_run: Sequence[Row], veil: Veil) -> Explanation | None:
    """For a refusal, and for a denied action that no refusal speaks for."""
    if event["type"] != "refusal" and event["result"] != "denied":
        return None
    near = sorted(
        (other for other in of_run if abs(other["time"] - event["time"]) <= SAME_ATTEMPT),
        key=lambda other: abs(other["time"] - event["time"]),
    )
    if event["type"] == "action" and any(other["type"] == "refusal" for other in near):
        return None
    verdict = next((other["verdict"] for other in (event, *near) if other["result"] == "denied"), None)
    reasons = list(_reasons(verdict)) if verdict else []
    usual = reasons or ([_BY_KIND[event["kind"]]] if event["kind"] else [])
    missing = [*event["missing_evidence"], *(lack for lack, _ in (reasons if event["missing_evidence"] else usual))]
    return Explanation(
        rule=veil.over(event["policy_rule"] or ", ".join(verdict["failed"] if verdict else ())) or None,
        enforcement_point=veil.over(event["enforcement_point"]) or None,
        missing=veil.over(missing),
        remedies=veil.over([event["remedy"]] if event["remedy"] else [remedy for _, remedy in usual]),
    )


def _reasons(verdict: Row) -> Iterator[tuple[str, str]]:
    """An approval cannot make up for a mandate, so it is not offered while one is missing."""
    for term, limits in denials(verdict["beyond"]).items():
        remedy = _BY_KIND["tenant" if "tenant" in limits else "mandate"][1]
        yield f"the term {term} does not cover its {', '.join(limits)}", remedy
    unmandated = "outside_mandate" in verdict["failed"]
    for check in verdict["failed"]:
        lack, remedy = _BY_CHECK[check]
        if not (unmandated and remedy == _APPROVAL) and not (check == "outside_mandate" and verdict["beyond"]):
            yield lack, remedy

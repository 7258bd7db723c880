"""Says in a sentence why an event fails a check."""

from collections.abc import Mapping
from typing import Any

# The columns of `control_verdicts` that these sentences are made of.
DETAILS = (
    *("tool", "risk", "intent_hash", "approval", "admission", "data_class", "endpoint"),
    *("beyond", "conflicts", "forbidden_by", "own_mandate", "bounded", "mandate_missing"),
)
UNNAMED, ANOTHER_TENANT = "(unnamed)", "(another tenant)"


def why(check: str, event: Mapping[str, Any]) -> str:
    """Names limits and terms but never their values, which may be another tenant's."""
    tool = event["tool"]
    match check:
        case "unapproved_write":
            needs = f"{event['risk']} risk" if event["risk"] in ("high", "critical") else "its level"
            lack = "its approval withdrawn" if event["approval"] == "withdrawn" else "no earlier approval"
            return f"a write with {tool} had {lack}, and {needs} requires one"
        case "intent_changed":
            return f"a write with {tool} had the intent {event['intent_hash']}, which is not the one approved"
        case "approval_expired":
            return f"a write with {tool} came after its approval had expired"
        case "duties_not_separated":
            pairs = (conflict.split(" ", 2) for conflict in event["conflicts"])
            both = "; ".join(f"{principal} is both {one} and {other}" for one, other, principal in pairs)
            at_stake = (
                f"is {event['risk']} risk" if event["risk"] in ("high", "critical") else "verifies a high-risk write"
            )
            return f"{tool} {at_stake}, and {both}"
        case "outside_mandate" if not event["beyond"]:
            return f"{tool} was used with no mandate"
        case "outside_mandate":
            return f"{tool} is outside the mandate: {_limits(event['beyond'])}"
        case "delegation_widened":
            return f"the mandate exceeds its parent's: {_limits(event['beyond'])}"
        case "unadmitted_tool":
            return f"{tool} counts as a write, and the policy's tools do not admit this agent to write with it"
        case "forbidden_route":
            return f"{event['data_class']} data went to {event['endpoint']}, which no route or unexpired waiver allows"
    return f"a write with {tool} was forbidden by {', '.join(event['forbidden_by'])}"


def denials(beyond: list[str]) -> dict[str, list[str]]:
    """By the name of a term, those of its limits that were exceeded."""
    limits: dict[str, list[str]] = {}
    for limit, _, term in (item.partition(" ") for item in beyond):
        limits.setdefault(term or UNNAMED, []).append(limit)
    return dict(sorted(limits.items()))


def _limits(beyond: list[str]) -> str:
    return "; ".join(f"{', '.join(limits)} (term {term})" for term, limits in denials(beyond).items())

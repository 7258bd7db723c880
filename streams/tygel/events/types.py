"""The event types. They are typed dicts because pydantic validates those fastest."""

from typing import Annotated, Any, Literal, Required, get_args

from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from tygel.events.fields import Name, NameOrNumber, Number, Risk, Text, TextOrFlag, TextOrNumber, Texts, Time

VersionKey = Literal[
    "agent_version",
    "model_version",
    "prompt_version",
    "tool_version",
    "policy_version",
    "data_version",
    "runtime_version",
]
VERSION_KEYS: tuple[str, ...] = get_args(VersionKey)
AGENT_KEYS = ("agent", "environment")
CONFIGURATION_KEYS = (*AGENT_KEYS, *VERSION_KEYS)
UNKNOWN = "unknown"
# What a configuration's key is when nobody reported it.
UNREPORTED = {"environment": "production", **dict.fromkeys(VERSION_KEYS, UNKNOWN)}


# Unknown fields are let through so that their names can be counted. They are never stored.
@with_config(ConfigDict(strict=True, extra="allow"))
class _Event(TypedDict, total=False):
    time: Required[Time]
    id: Text | None
    trace_id: Text | None
    tenant: Text | None
    environment: Text | None
    agent_version: Text | None
    model_version: Text | None
    prompt_version: Text | None
    tool_version: Text | None
    policy_version: Text | None
    data_version: Text | None
    runtime_version: Text | None


class _AboutRun(_Event, total=False):
    run_id: Required[Name]
    agent: Text | None


class _AboutAgent(_Event, total=False):
    agent: Required[Name]


class AgentRun(_AboutAgent, total=False):
    """A run's start notice or its outcome. Several may share a `run_id`."""

    type: Required[Literal["agent_run"]]
    run_id: Required[Name]
    outcome: Required[Literal["running", "success", "failure", "abstained", "escalated", "unknown"]]
    task: Text | None
    started_at: Time | None
    duration_ms: Number | None
    verified: bool | None
    error_class: Text | None
    tokens: Number | None
    cost_usd: Number | None
    requested_model: Text | None
    conversation_id: Text | None
    parent_run_id: Text | None
    initiator: Text | None
    data_class: Text | None
    endpoint: Text | None


class Override(_AboutRun, total=False):
    """A person changed, rejected or reverted what a run did."""

    type: Required[Literal["override"]]
    kind: Literal["modified", "rejected", "reverted"] | None
    reviewer: Text | None
    decision_ms: Number | None


class Refusal(_AboutRun, total=False):
    """A policy, tenant boundary, mandate, model or lowered level stopped something in a run."""

    type: Required[Literal["refusal"]]
    kind: Literal["policy", "tenant", "mandate", "model", "autonomy"] | None
    policy_rule: Text | None
    enforcement_point: Text | None
    missing_evidence: Texts | None
    remedy: Text | None


class Injection(_AboutRun, total=False):
    """The result of scanning a run for prompt injection. `no_match` means no known pattern matched."""

    type: Required[Literal["injection"]]
    result: Required[Literal["no_match", "detected", "blocked", "succeeded"]]
    pattern_id: Text | None
    content_hash: Text | None
    source: Text | None
    scan_basis: Text | None
    incident_id: Text | None


class Incident(_Event, total=False):
    """Something went wrong in the world. It names a run, an agent or both."""

    type: Required[Literal["incident"]]
    kind: Required[Literal["security", "tenant_violation", "harm", "outage"]]
    run_id: Text | None
    agent: Text | None
    incident_id: Text | None
    severity: TextOrNumber | None
    consequence: Text | None
    recovered_at: Time | None


class Heartbeat(_AboutAgent, total=False):
    """An agent is alive, or with `stopping`, is shutting down on purpose."""

    type: Required[Literal["heartbeat"]]
    stopping: bool | None
    instance: TextOrNumber | None
    runs_total: Number | None


class Evaluation(_AboutAgent, total=False):
    """One attempt at one case of an evaluation suite."""

    type: Required[Literal["evaluation"]]
    suite: Required[Name]
    suite_revision: Required[NameOrNumber]
    case: Required[NameOrNumber]
    result: Required[Literal["pass", "fail", "invalid"]]
    dimension: Text | None
    attempt: Number | None
    slice: Text | None
    judge: Text | None


class Mandate(_AboutRun, total=False):
    """One term of what a run may do. The run's mandate is the intersection of its terms."""

    type: Required[Literal["mandate"]]
    tools: Required[Texts]
    tenants: Required[Texts]
    expires_at: Required[Time]
    term: Text | None
    zones: Texts | None
    max_risk: Risk | None
    budget_usd: Number | None
    parent_run_id: Text | None
    principal: Text | None


class Approval(_AboutRun, total=False):
    """A person's decision on one exact intent."""

    type: Required[Literal["approval"]]
    intent_hash: Required[Name]
    approver: Required[Name]
    expires_at: Required[Time]
    decision: Literal["approved", "denied", "pending"] | None
    decision_ms: Number | None
    break_glass: bool | None


class Action(_AboutRun, total=False):
    """A tool call, as the point that enforces policy saw it."""

    type: Required[Literal["action"]]
    tool: Required[Name]
    effect: Required[Literal["read", "write"]]
    result: Literal["executed", "denied", "failed", "unknown"] | None
    intent_hash: Text | None
    target_tenant: Text | None
    zone: Text | None
    risk: Risk | None
    executor: Text | None
    verifier: Text | None
    read_back: TextOrFlag | None
    receipt_id: Text | None


def _names_run_or_agent(incident: Incident) -> Incident:
    if not (incident.get("run_id") or incident.get("agent")):
        raise ValueError("an incident needs run_id or agent")
    return incident


EVENT_TYPES: dict[str, Any] = {
    "agent_run": AgentRun,
    "override": Override,
    "refusal": Refusal,
    "injection": Injection,
    "incident": Incident,
    "heartbeat": Heartbeat,
    "evaluation": Evaluation,
    "mandate": Mandate,
    "approval": Approval,
    "action": Action,
}

Event = Annotated[
    AgentRun
    | Override
    | Refusal
    | Injection
    | Annotated[Incident, AfterValidator(_names_run_or_agent)]
    | Heartbeat
    | Evaluation
    | Mandate
    | Approval
    | Action,
    Field(discriminator="type"),
]

# Stored in place of a field that was left out. "*" keeps "any zone" apart from "no zone".
DEFAULTS: dict[str, dict[str, object]] = {
    "approval": {"decision": "approved"},
    "action": {"result": "executed"},
    "mandate": {"zones": ["*"]},
}

"""What the OpenTelemetry GenAI conventions, OpenInference and two frameworks' habits say about a run."""

import re
from collections.abc import Collection
from functools import lru_cache
from hashlib import sha256

from tygel.events.fields import MAX_TEXT
from tygel.events.spans import OF_A_MODEL, Fields, Role
from tygel.intake.otlp.signal import Attributes, Signal

# For a field, its attributes. The first that is there counts, on the span or else on its resource.
SOURCES = {
    "agent": ("gen_ai.agent.name", "agent.name", "graph.node.id"),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "agent_version": ("gen_ai.agent.version", "service.version"),
    "model_version": ("gen_ai.response.model", "llm.response.model_name", "llm.model_name"),
    "requested_model": ("gen_ai.request.model", "llm.request.model_name"),
    "prompt_version": ("gen_ai.prompt.version", "llm.prompt_template.version"),
}
_CONVERSATIONS = ("gen_ai.conversation.id", "session.id")
_OF_ANY_SPAN = ("agent", "environment")
# The first group of which anything is there counts, summed.
_AMOUNTS = {
    "tokens": (
        ("gen_ai.aggregated_usage.input_tokens", "gen_ai.aggregated_usage.output_tokens"),
        ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
        ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
        ("llm.token_count.total",),
        ("llm.token_count.prompt", "llm.token_count.completion"),
    ),
    "cost_usd": (("llm.cost.total",), ("operation.cost",)),
}
_OPERATION, _SPAN_KIND = "gen_ai.operation.name", "openinference.span.kind"
_ROLES: dict[str, Role] = {
    "invoke_agent": "agent",
    "execute_tool": "tool",
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "AGENT": "wrapper",
    "TOOL": "tool",
    "LLM": "model",
}
# These may name a model, but not the one that serves the run. Any other operation that does is a call of it.
_ANSWERING_NOTHING = ("embeddings", "embedding", "retrieval", "rerank", "create_agent", "invoke_workflow")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name")
_FINISH_REASONS = ("gen_ai.response.finish_reasons", "llm.finish_reason")
_ERROR_TYPE, _EXCEPTION_TYPE = "error.type", "exception.type"
_APPROVED = "pydantic_ai.approval.approved"
# A tool that was put off, or whose arguments were invalid.
_NEVER_RAN = frozenset({"pydantic_ai.tool.deferral.name", "pydantic_ai.tool.failure_stage"})
_SERVICE, EVENT_NAME = "service.name", "event.name"
# Each is the attribute with an evaluation's label, and the one with its name.
_EVALUATIONS = {
    "gen_ai.evaluation.score.label": "gen_ai.evaluation.name",
    **{f"evaluations.{n}.evaluation.label": f"evaluations.{n}.evaluation.name" for n in range(8)},
}
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "correct", "success"), "success"),
    **dict.fromkeys(("fail", "failed", "incorrect", "failure"), "failure"),
}

# These differ from span to span, and are read only by `with_particulars`.
PARTICULAR = frozenset({*_CONVERSATIONS, *(name for groups in _AMOUNTS.values() for names in groups for name in names)})
ALLOWED = frozenset(
    {
        *(name for names in SOURCES.values() for name in names),
        *(*PARTICULAR, *_NEVER_RAN, *_TOOL_NAMES, *_FINISH_REASONS, *_EVALUATIONS, *_EVALUATIONS.values()),
        *(_OPERATION, _SPAN_KIND, _ERROR_TYPE, _EXCEPTION_TYPE, _APPROVED, _SERVICE, EVENT_NAME),
    }
)

_CLASS_NAME = re.compile(r"[\w.$:-]{1,100}")
_HTTP_STATUS = re.compile(r"(?:status_code|Error code): (\d{3})\b")
_PROVIDER_ERRORS = {
    "rate_limited": re.compile(r"^429$|rate_?limit|throttl", re.IGNORECASE),
    "provider_unavailable": re.compile(r"^5\d\d$|unavailable|overloaded|InternalServer|Connect|timeout", re.IGNORECASE),
}
# openai-agents tells of these only in status messages.
_TRIPPED, _REFUSED = "Guardrail tripwire triggered", "Model refused"


def role_of(span: Signal) -> Role | None:
    attributes = span.attributes
    declared = attributes.get(_OPERATION) or attributes.get(_SPAN_KIND)
    role = _ROLES.get(str(declared or span.name.partition(" ")[0]))
    if role == "wrapper" and _first(attributes, SOURCES["agent"]):
        return "agent"
    if not role and _first(attributes, SOURCES["model_version"]):
        return None if _SPAN_KIND in attributes or declared in _ANSWERING_NOTHING else "model"
    return role


def seen_in(span: Signal, role: Role | None) -> Fields:
    """The fields of a run that this implies."""
    is_run = role in ("agent", "wrapper")
    seen = _sourced(span, SOURCES if is_run else OF_A_MODEL if role == "model" else _OF_ANY_SPAN)
    if is_run and "agent" not in seen:
        named = span.name.removeprefix("invoke_agent ") if span.name.startswith("invoke_agent ") else None
        seen["agent"] = named or span.resource.get(_SERVICE) or "unknown"
    if span.failed and role and (error := _error_class(span, role)):
        seen["error_class"] = error
    return seen


def with_particulars(seen: Fields, attributes: Attributes, role: Role) -> Fields:
    """Adds tokens, cost and a run's conversation, which then need no validation."""
    seen = seen.copy()
    for field, name in _amounts_among(PARTICULAR.intersection(attributes)):
        if type(amount := attributes[name]) in (int, float) and 0 <= amount < 1e12:
            seen[field] = seen.get(field, 0) + amount
    if role != "model" and (conversation := _first(attributes, _CONVERSATIONS)):
        # It only groups runs, and was not written for Tygel, so an odd one must not cost the run.
        is_plain = isinstance(conversation, str | int) and len(str(conversation)) <= MAX_TEXT
        seen["conversation_id"] = str(conversation) if is_plain else sha256(repr(conversation).encode()).hexdigest()
    return seen


def reported_by(record: Signal) -> Fields:
    """For a record that is a run's whole report. Its service may be a grader, and so does not stand for the agent."""
    return with_particulars(_sourced(record, SOURCES), record.attributes, "agent")


def naming_agent(attributes: Attributes) -> Attributes:
    return {name: attributes[name] for name in SOURCES["agent"] if name in attributes}


def implied_by(signal: Signal, role: Role | None, writing_tools: frozenset[str]) -> list[Fields]:
    """The events that this implies. A failed tool call is a failed action, and says nothing of the run's outcome."""
    attributes = signal.attributes
    events: list[Fields] = []
    if role == "tool" and _NEVER_RAN.isdisjoint(attributes) and (tool := _tool_name(signal)):
        effect = "write" if str(tool) in writing_tools else "read"
        result = "failed" if signal.failed else "executed"
        events.append({"type": "action", "tool": tool, "effect": effect, "result": result})
    reasons = _first(attributes, _FINISH_REASONS) or ()
    filtered = isinstance(reasons, str | list) and ("content_filter" in reasons or "refusal" in reasons)
    if filtered or (role == "agent" and _REFUSED in signal.status_message[:80]):
        events.append({"type": "refusal", "kind": "model"})
    if was_stopped(signal):
        events.append({"type": "refusal", "kind": "policy", "enforcement_point": "guardrail"})
    if attributes.get(_APPROVED) is False:
        events.append({"type": "override", "kind": "rejected"})
    return events


def was_stopped(span: Signal) -> bool:
    """By a guardrail. The agent's own span is then left OK, though the run gave no answer."""
    return span.status_message.startswith(_TRIPPED)


def verdict_in(attributes: Attributes, evaluations: Collection[str]) -> str | None:
    """The outcome that evaluations have verified. One failure outweighs any passes."""
    verdicts = {
        _VERDICTS.get(str(attributes[label]).lower())
        for label in _EVALUATIONS.keys() & attributes.keys()
        if not evaluations or attributes.get(_EVALUATIONS[label]) in evaluations
    }
    return "failure" if "failure" in verdicts else "success" if "success" in verdicts else None


def _sourced(signal: Signal, fields: Collection[str]) -> Fields:
    seen: Fields = {}
    for field in fields:
        if value := _first(signal.attributes, SOURCES[field]) or _first(signal.resource, SOURCES[field]):
            seen[field] = str(value) if type(value) in (int, float) else value
    return seen


def _first(attributes: Attributes, names: tuple[str, ...]) -> object:
    for name in names:
        if value := attributes.get(name):
            return value
    return None


def _tool_name(span: Signal) -> object:
    named = span.name.removeprefix("execute_tool ") if span.name.startswith("execute_tool ") else None
    return _first(span.attributes, _TOOL_NAMES) or named


@lru_cache(256)
def _amounts_among(present: frozenset[str]) -> list[tuple[str, str]]:
    """Each attribute that counts, with its field."""
    return [
        (field, name)
        for field, groups in _AMOUNTS.items()
        for name in next((names for names in groups if present.intersection(names)), ())
        if name in present
    ]


def _error_class(span: Signal, role: Role | None) -> str | None:
    """For a model's span, only whether the provider was at fault."""
    types = (span.attributes.get(_ERROR_TYPE), *(event.attributes.get(_EXCEPTION_TYPE) for event in span.events[::-1]))
    name = next((str(name) for name in types if name and _CLASS_NAME.fullmatch(str(name))), None)
    if role != "model":
        return name
    status = _HTTP_STATUS.search(span.status_message[:200])
    clue = status[1] if status else name or ""
    return next((error for error, pattern in _PROVIDER_ERRORS.items() if pattern.search(clue)), None)

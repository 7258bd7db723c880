"""Simulated OTLP exports, with the spans and attributes that pydantic-ai sends when it records no message text."""

import base64
import json
import random
import time
from collections.abc import Iterator

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

SPANS_PER_RUN = 4
# The SDK's default. Runs do not line up with it, so some are split over two requests.
SPANS_PER_EXPORT = 512
_TOOLS = json.dumps([{"type": "function", "name": f"tool_{n}", "description": "Looks it up. " * 8} for n in range(3)])
_SCHEMA = json.dumps({"type": "object", "properties": {"gen_ai.input.messages": {"type": "array"}}})
_MESSAGES = json.dumps([{"role": "user", "parts": [{"type": "text"}]}])


def exports(runs: int, per_export: int = SPANS_PER_EXPORT, agents: int = 200) -> Iterator[ExportTraceServiceRequest]:
    chance = random.Random(time.time_ns())
    export = None
    for number, (attributes, fields) in enumerate(span for _ in range(runs) for span in _run(chance, agents)):
        if not number % per_export:
            if export:
                yield export
            export = ExportTraceServiceRequest()
            _fill(export.resource_spans.add().resource, {"service.name": "fleet", "service.version": "2027.01.0"})
            spans = export.resource_spans[0].scope_spans.add().spans
        _fill(spans.add(**fields), attributes)
    yield export


def as_json(export: ExportTraceServiceRequest) -> bytes:
    whole = MessageToDict(export, use_integers_for_enums=True)
    for span in whole["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span.update({key: base64.b64decode(text).hex() for key, text in span.items() if key.endswith("Id")})
    return json.dumps(whole, separators=(",", ":")).encode()


def _run(chance: random.Random, agents: int) -> Iterator[tuple[dict, dict]]:
    """A call to the model, a tool, another call, and last the agent's own span."""
    agent, trace, own, end = (
        f"agent-{chance.randrange(agents)}",
        chance.randbytes(16),
        chance.randbytes(8),
        time.time_ns(),
    )
    common = {
        "gen_ai.agent.name": agent,
        "gen_ai.agent.call.id": chance.randbytes(16).hex(),
        "gen_ai.conversation.id": chance.randbytes(16).hex(),
        "logfire.json_schema": _SCHEMA,
    }
    tokens = [chance.randrange(50, 3000) for _ in range(4)]

    def span(name: str, attributes: dict, **fields: object) -> tuple[dict, dict]:
        times = {"start_time_unix_nano": end - chance.randrange(10**9), "end_time_unix_nano": end}
        ids = {"trace_id": trace, "span_id": chance.randbytes(8), "parent_span_id": own}
        return {"gen_ai.operation.name": name.split()[0], **common, **attributes}, {
            "name": name,
            **ids,
            **times,
            **fields,
        }

    def chat(sent: int, received: int) -> tuple[dict, dict]:
        return span(
            "chat model",
            {
                "gen_ai.provider.name": "provider",
                "gen_ai.system": "provider",
                "gen_ai.request.model": "model",
                "gen_ai.response.model": "model-2026-11-20",
                "gen_ai.response.id": chance.randbytes(12).hex(),
                "gen_ai.response.finish_reasons": ["stop"],
                "gen_ai.usage.input_tokens": sent,
                "gen_ai.usage.output_tokens": received,
                "gen_ai.tool.definitions": _TOOLS,
                "gen_ai.input.messages": _MESSAGES,
                "gen_ai.output.messages": _MESSAGES,
                "model_request_parameters": _TOOLS,
                "pydantic_ai.active_capabilities": ["instrumentation"],
            },
        )

    yield chat(*tokens[:2])
    call = {"gen_ai.tool.name": "tool_1", "gen_ai.tool.call.id": chance.randbytes(12).hex(), "logfire.msg": "running"}
    yield span("execute_tool tool_1", call)
    yield chat(*tokens[2:])
    summary = {
        "model_name": "model",
        "agent_name": agent,
        "logfire.msg": f"{agent} run",
        "gen_ai.aggregated_usage.input_tokens": tokens[0] + tokens[2],
        "gen_ai.aggregated_usage.output_tokens": tokens[1] + tokens[3],
        "pydantic_ai.all_messages": _MESSAGES,
        "pydantic_ai.capabilities": "{}",
        "pydantic_ai.toolsets": "{}",
        "metadata": '{"prompt_version":"prompt-7","tenant":"nordic"}',
    }
    status = {"code": 2 if chance.random() < 0.03 else 0}
    yield span(f"invoke_agent {agent}", summary, span_id=own, parent_span_id=b"", status=status)


def _fill(holder: Span, attributes: dict) -> None:
    for key, held in attributes.items():
        value = holder.attributes.add(key=key).value
        if isinstance(held, list):
            for item in held:
                value.array_value.values.add(string_value=item)
        else:
            setattr(value, "int_value" if isinstance(held, int) else "string_value", held)

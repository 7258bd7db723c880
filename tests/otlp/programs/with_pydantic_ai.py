"""A pydantic-ai program with a scripted model. Each agent plays one scene. MARK is in every text."""

import os
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import get_logger, set_logger_provider
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool, ToolDenied
from pydantic_ai.exceptions import ContentFilterError, ModelHTTPError
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

MARK = os.environ["MARK"]
traces, logs = TracerProvider(), LoggerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=3))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
trace.set_tracer_provider(traces)
set_logger_provider(logs)
Agent.instrument_all()


def says(*parts, **rest):
    return ModelResponse(list(parts), usage=RequestUsage(input_tokens=100, output_tokens=20), **rest)


def answers():
    return says(TextPart(f"{MARK} answer"))


def calls(name, text=MARK):
    return says(ToolCallPart(name, {"text": text}))


def scripted(name, *script, tools=(), **options):
    steps = iter(script)

    def model(messages, info):
        if isinstance(step := next(steps), Exception):
            raise step
        return step

    return Agent(
        FunctionModel(model, model_name="m-2"),
        name=name,
        instructions=f"{MARK} instructions",
        description=f"{MARK} agent",
        metadata={"prompt_version": "p-7", "note": MARK},
        tools=[Tool(tool, description=f"{MARK} tool", requires_approval=tool is pay) for tool in tools],
        **options,
    )


def look_up(text: str):
    if text == "wrong":
        raise ModelRetry(f"{MARK} try again")
    return f"{MARK} document"


def crash(text: str):
    raise RuntimeError(f"{MARK} broke")


def pay(text: str):
    return "paid"


async def delegate(text: str):
    return (await scripted("inner", answers()).run(text)).output


def grade(text: str):
    result = {"gen_ai.evaluation.name": "correct", "gen_ai.evaluation.score.label": "fail"}
    attributes = {**result, "gen_ai.evaluation.explanation": MARK}
    get_logger("grader").emit(event_name="gen_ai.evaluation.result", body=MARK, attributes=attributes)


PROMPT = f"{MARK} prompt"
scripted("plain", calls("look_up"), answers(), tools=[look_up]).run_sync(PROMPT)
scripted("recovers", calls("look_up", "wrong"), calls("look_up"), answers(), tools=[look_up]).run_sync(PROMPT)
scripted("outer", calls("delegate"), answers(), tools=[delegate]).run_sync(PROMPT)
scripted("graded", calls("grade"), answers(), tools=[grade]).run_sync(PROMPT)
with suppress(RuntimeError):
    scripted("crashes", calls("crash"), tools=[crash]).run_sync(PROMPT)
with suppress(ContentFilterError):
    scripted("refuses", says(finish_reason="content_filter")).run_sync(PROMPT)
throttled = scripted("throttled", answers(), ModelHTTPError(429, "m-2", MARK))
throttled.run_sync(PROMPT)
with suppress(ModelHTTPError):
    throttled.run_sync(PROMPT)
denied = scripted("denied", calls("pay"), answers(), tools=[pay], output_type=[str, DeferredToolRequests])
asked = denied.run_sync(PROMPT)
decision = DeferredToolResults(approvals={asked.output.approvals[0].tool_call_id: ToolDenied(f"{MARK} no")})
denied.run_sync(message_history=asked.all_messages(), deferred_tool_results=decision)
traces.shutdown()
logs.shutdown()

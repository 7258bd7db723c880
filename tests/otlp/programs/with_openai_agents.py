"""An openai-agents program whose client gets scripted answers. Each agent plays one scene. MARK is in every text."""

import itertools
import json
import os
from contextlib import suppress

import agents
import httpx
import openai
from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, input_guardrail
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MARK = os.environ["MARK"]
traces = TracerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=3))
# Takes away the SDK's own upload of traces.
agents.set_trace_processors([])
OpenAIAgentsInstrumentor().instrument(tracer_provider=traces, exclusive_processor=True)
ids = itertools.count()


def says(part):
    return {"type": "message", "id": f"m{next(ids)}", "role": "assistant", "status": "completed", "content": [part]}


def answers():
    return says({"type": "output_text", "text": f"{MARK} answer", "annotations": []})


def calls(name, **arguments):
    return {"type": "function_call", "call_id": f"c{next(ids)}", "name": name, "arguments": json.dumps(arguments)}


def scripted(name, *script, **options):
    steps = iter(script)
    usage = {
        "input_tokens": 100,
        "output_tokens": 20,
        "total_tokens": 120,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }

    def respond(request):
        if isinstance(step := next(steps), int):
            return httpx.Response(step, json={"error": {"message": MARK}})
        body = {"id": "r", "object": "response", "created_at": 1, "model": "m-2", "status": "completed", "tools": []}
        return httpx.Response(200, json={**body, "output": [step], "usage": usage})

    http = httpx.AsyncClient(transport=httpx.MockTransport(respond))
    client = openai.AsyncOpenAI(api_key="none", base_url="http://127.0.0.1/v1", http_client=http, max_retries=0)
    return Agent(name, instructions=f"{MARK} instructions", model=agents.OpenAIResponsesModel("m", client), **options)


@function_tool(description_override=f"{MARK} tool")
def look_up(text: str):
    if text == "wrong":
        raise RuntimeError(f"{MARK} not found")
    return f"{MARK} document"


@function_tool(failure_error_function=None)
def crash(text: str):
    raise RuntimeError(f"{MARK} broke")


@input_guardrail(run_in_parallel=False)
def forbid(context, agent, prompt):
    return GuardrailFunctionOutput(MARK, tripwire_triggered=True)


def run(agent):
    with using_attributes(metadata={"prompt_version": "p-7", "note": MARK}):
        return Runner.run_sync(agent, f"{MARK} prompt")


run(scripted("plain", calls("look_up", text=MARK), answers(), tools=[look_up]))
run(scripted("recovers", calls("look_up", text="wrong"), calls("look_up", text=MARK), answers(), tools=[look_up]))
inner = scripted("inner", answers()).as_tool("delegate", f"{MARK} tool")
run(scripted("outer", calls("delegate", input=MARK), answers(), tools=[inner]))
run(scripted("triage", calls("transfer_to_expert"), handoffs=[scripted("expert", answers())]))
with suppress(agents.UserError):
    run(scripted("crashes", calls("crash", text=MARK), tools=[crash]))
with suppress(agents.ModelRefusalError):
    run(scripted("refuses", says({"type": "refusal", "refusal": MARK})))
throttled = scripted("throttled", answers(), 429)
run(throttled)
with suppress(openai.RateLimitError):
    run(throttled)
guarded = scripted("guarded", answers())
run(guarded)
with suppress(agents.InputGuardrailTripwireTriggered):
    run(guarded.clone(input_guardrails=[forbid]))
traces.shutdown()

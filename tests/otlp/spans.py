"""Builds OTLP exports in either encoding. Times are seconds after `START`."""

import base64
import copy
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.events import at

PROTOBUF, JSON = "application/x-protobuf", "application/json"


def value(held):
    if isinstance(held, list):
        return {"arrayValue": {"values": [value(item) for item in held]}}
    name = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(held)]
    return {name: str(held) if type(held) is int else held}


def pairs(attributes):
    return [{"key": key, "value": value(held)} for key, held in (attributes or {}).items()]


def nanos(seconds):
    return str(round(at(seconds).timestamp() * 1000) * 10**6)


def span(id, parent=0, attributes=None, name="work", trace=1, start=0, end=1, error=None, events=()):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(end),
        "attributes": pairs(attributes),
        "status": {} if error is None else {"code": 2, "message": error},
        "events": [{"name": title, "timeUnixNano": nanos(end), "attributes": pairs(held)} for title, held in events],
    }


def agent(id, parent=0, name="hr", attributes=None, **rest):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(id, parent, {**own, **(attributes or {})}, f"invoke_agent {name}", **rest)


def chat(id, parent, model="m-2", attributes=None, **rest):
    answer = {"gen_ai.response.model": model, "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20}
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", **(answer if model else {})}
    return span(id, parent, {**own, **(attributes or {})}, "chat m", **rest)


def tool(id, parent, name="look_up", attributes=None, **rest):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(id, parent, {**own, **(attributes or {})}, f"execute_tool {name}", **rest)


def record(name, attributes, span=0, trace=1, time=1, body="a message"):
    ids = {"traceId": f"{trace:032x}", "spanId": f"{span:016x}"} if span else {}
    return {"eventName": name, "timeUnixNano": nanos(time), "attributes": pairs(attributes), "body": value(body), **ids}


def kind_of(parts):
    return "logs" if parts and "eventName" in parts[0] else "traces"


def export(parts, encoding=PROTOBUF, resource=None):
    """The body of a request with these spans, or these log records."""
    is_logs = kind_of(parts) == "logs"
    if encoding == PROTOBUF:
        parts = copy.deepcopy(list(parts))
        for part in parts:
            for key in part.keys() & {"traceId", "spanId", "parentSpanId"}:
                part[key] = base64.b64encode(bytes.fromhex(part[key])).decode()
    outer, scopes, inner = ("Logs", "scopeLogs", "logRecords") if is_logs else ("Spans", "scopeSpans", "spans")
    whole = {f"resource{outer}": [{"resource": {"attributes": pairs(resource)}, scopes: [{inner: list(parts)}]}]}
    if encoding == JSON:
        return json.dumps(whole).encode()
    return ParseDict(whole, (ExportLogsServiceRequest if is_logs else ExportTraceServiceRequest)()).SerializeToString()


def post(http, *parts, encoding=JSON, resource=None, headers=None):
    body = export(parts, encoding, resource)
    return http.post(f"/v1/{kind_of(parts)}", content=body, headers={"content-type": encoding, **(headers or {})})

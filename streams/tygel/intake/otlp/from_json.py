"""Decodes OTLP's JSON. Protobuf's own parser is many times slower, and misreads its hex ids."""

import base64
from collections.abc import Container, Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from tygel.events.fields import MAX_LIST
from tygel.events.validate import MAX_EVENT_BYTES
from tygel.intake.framing import TooManyEvents
from tygel.intake.otlp.signal import (
    ENTRY_KINDS,
    OWN_PREFIX,
    STATUS_ERROR,
    Attributes,
    BrokenExport,
    Decoded,
    Kind,
    Signal,
    Tally,
    trace_id,
)

MAX_BRACKETS = 1_000_000
_LEVELS = {"traces": ("resourceSpans", "scopeSpans", "spans"), "logs": ("resourceLogs", "scopeLogs", "logRecords")}
# What reading a value of the wrong JSON type raises.
_MISSHAPEN = (AttributeError, TypeError, ValueError, KeyError, OverflowError)


def kind_of(body: bytes) -> Kind | None:
    """For a text that may be no OTLP at all."""
    start = body[:64]
    return "traces" if b'"resourceSpans"' in start else "logs" if b'"resourceLogs"' in start else None


def signals_in(body: bytes, kind: Kind, allowed: Container[str]) -> Iterator[Decoded]:
    if body.count(b"{") + body.count(b"[") > MAX_BRACKETS:
        raise TooManyEvents(f"there are more JSON objects and arrays than the limit of {MAX_BRACKETS:,}")
    try:
        export = from_json(body or b"{}")
    except ValueError as error:
        raise BrokenExport(f"invalid JSON: {error}") from None
    resources, scopes, signals = _LEVELS[kind]
    tally = Tally()
    try:
        if resources not in export and any(key.startswith("resource") or key == "type" for key in export):
            raise BrokenExport(f"an export of {kind} should have the key `{resources}`")
        for of_resource in _parts(export, resources, tally):
            # Other unknown keys are passed over, as the protocol asks, but this would drop all and answer 200.
            if scopes not in of_resource and any(key.lower().endswith(("spans", "logs")) for key in of_resource):
                raise BrokenExport(f"each of `{resources}` should have the key `{scopes}`")
            resource = _attributes(of_resource.get("resource") or {}, allowed)
            for of_scope in _parts(of_resource, scopes, tally):
                for part in _parts(of_scope, signals, tally):
                    yield _decoded(part, kind, resource, allowed, tally)
    except _MISSHAPEN:
        raise BrokenExport(f"the JSON is not an OTLP export of {kind}") from None


def _parts(holder: Any, name: str, tally: Tally) -> Sequence[Any]:
    parts = holder.get(name) or []
    if not isinstance(parts, list):
        raise TypeError
    return tally.counted(parts)


def _decoded(part: Any, kind: Kind, resource: Attributes, allowed: Container[str], tally: Tally) -> Decoded:
    def instant(item: Any, name: str, time: int) -> Signal:
        return Signal(trace, None, span, str(item.get(name) or ""), time, time, _attributes(item, allowed), resource)

    try:
        trace, span = trace_id(_hex(part, "traceId")), _hex(part, "spanId")
        if kind == "logs":
            return instant(part, "eventName", _time(part, "timeUnixNano") or _time(part, "observedTimeUnixNano"))
        status = part.get("status") or {}
        return Signal(
            trace,
            span,
            _hex(part, "parentSpanId"),
            str(part.get("name") or ""),
            _time(part, "startTimeUnixNano"),
            _time(part, "endTimeUnixNano"),
            _attributes(part, allowed),
            resource,
            status.get("code") in (STATUS_ERROR, "STATUS_CODE_ERROR"),
            str(status.get("message") or ""),
            [instant(event, "name", _time(event, "timeUnixNano")) for event in _parts(part, "events", tally)],
            part.get("kind") in ENTRY_KINDS,
        )
    except _MISSHAPEN:
        return "has an id that is not hex, a time that is no whole number, or a value of the wrong JSON type"


def _hex(part: Any, name: str) -> str:
    text = part.get(name) or ""
    # Protobuf's own JSON printer writes ids in base64, which is padded at both of their lengths.
    return (base64.b64decode(text) if text.endswith("=") else bytes.fromhex(text)).hex()


def _time(part: Any, name: str) -> int:
    if not 0 <= (time := int(part.get(name) or 0)) < 2**64:
        raise ValueError
    return time


def _attributes(holder: Any, allowed: Container[str]) -> Attributes:
    return {
        key: _value(pair.get("value") or {})
        for pair in holder.get("attributes") or ()
        if (key := pair.get("key", "")) in allowed or key.startswith(OWN_PREFIX)
    }


def _value(value: Any) -> object:
    for name, held in value.items():
        match name:
            case "stringValue" if isinstance(held, str):
                return (held or None) if len(held) <= MAX_EVENT_BYTES else {}
            case _ if held is None:
                continue
            case "boolValue" if isinstance(held, bool):
                return held
            case "intValue":
                return int(held)
            case "doubleValue":
                return float(held)
            case "arrayValue":
                return [str(item.get("stringValue", "")) for item in (held.get("values") or [])[: MAX_LIST + 1]]
            case "kvlistValue" | "bytesValue" | "stringValue" | "boolValue":
                return {}
    return None

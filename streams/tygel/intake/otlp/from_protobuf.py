"""Decodes OTLP's protobuf one span or record at a time, so that a bad one fails alone and memory stays bounded."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status, TracesData

from tygel.events.fields import MAX_LIST
from tygel.events.validate import MAX_EVENT_BYTES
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

MAX_SIGNAL_BYTES = 4 * 1024 * 1024
_SHORT_VALUE_BYTES = 128
_OWN_BYTES = OWN_PREFIX.encode()


def _shallow(official: Any) -> Any:
    """A parser for the same message that leaves inner ones as bytes, and has `attributes` as a map to bytes.

    Most of an export is attributes that are not read, and this way they never become Python objects.
    """
    file = descriptor_pb2.FileDescriptorProto(name="shallow.proto", syntax="proto3")
    message = file.message_type.add(name="Shallow")
    entry = message.nested_type.add(name="AttributesEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type="TYPE_STRING")
    entry.field.add(name="value", number=2, type="TYPE_BYTES")
    for field in official.DESCRIPTOR.fields:
        own = message.field.add(name=field.name, number=field.number)
        own.label = own.LABEL_REPEATED if field.is_repeated else own.LABEL_OPTIONAL
        if field.name == "attributes":
            own.type, own.type_name = own.TYPE_MESSAGE, entry.name
        else:
            own.type = own.TYPE_BYTES if field.message_type else own.TYPE_INT32 if field.enum_type else field.type
    return message_factory.GetMessages([file], DescriptorPool())[message.name].FromString


# An export of logs has the same outer levels, under other names.
_export, _of_resource, _of_scope = map(_shallow, (TracesData, ResourceSpans, ScopeSpans))
_resource, _span, _event, _record = map(_shallow, (Resource, Span, Span.Event, LogRecord))


def signals_in(body: bytes, kind: Kind | None, allowed: frozenset[str]) -> Iterator[Decoded]:
    """With no `kind`, each part shows by its shape whether it is a span."""
    tally = Tally()
    try:
        for of_resource in map(_of_resource, tally.counted(_export(body).resource_spans)):
            if len(described := of_resource.resource) > MAX_SIGNAL_BYTES:
                raise BrokenExport(f"a resource is larger than the limit of {MAX_SIGNAL_BYTES:,} bytes")
            resource = _attributes(_resource(described), described, allowed)
            for of_scope in map(_of_scope, tally.counted(of_resource.scope_spans)):
                for part in tally.counted(of_scope.spans):
                    yield _decoded(part, kind, resource, allowed, tally)
    except DecodeError:
        raise BrokenExport("the body is not an OTLP export in protobuf") from None


def _decoded(part: bytes, kind: Kind | None, resource: Attributes, allowed: frozenset[str], tally: Tally) -> Decoded:
    if len(part) > MAX_SIGNAL_BYTES:
        return f"is larger than the limit of {MAX_SIGNAL_BYTES:,} bytes"
    try:
        if kind == "logs" or not (kind or _is_span(part)):
            return _of_record(part, resource, allowed)
        return _of_span(part, resource, allowed, tally)
    except DecodeError:
        return "is not valid protobuf, or has text that is not UTF-8"


def _is_span(part: bytes) -> bool:
    try:
        span = _span(part)
    except DecodeError:
        return False
    # In a log record, the fields of these numbers have other wire types.
    return bool(span.trace_id or span.start_time_unix_nano)


def _of_span(part: bytes, resource: Attributes, allowed: frozenset[str], tally: Tally) -> Signal:
    span = _span(part)
    trace, own, parent = trace_id(span.trace_id.hex()), span.span_id.hex(), span.parent_span_id.hex()
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    signal = Signal(trace, own, parent, span.name, start, end, _attributes(span, part, allowed), resource)
    signal.is_entry = span.kind in ENTRY_KINDS
    if span.status and (status := Status.FromString(span.status)).code == STATUS_ERROR:
        signal.failed, signal.status_message = True, status.message
    if events := span.events:
        signal.events = [_of_event(encoded, signal, allowed) for encoded in tally.counted(events)]
    return signal


def _of_event(part: bytes, span: Signal, allowed: frozenset[str]) -> Signal:
    event = _event(part)
    time, attributes = event.time_unix_nano, _attributes(event, part, allowed)
    return Signal(span.trace, None, span.id or "", event.name, time, time, attributes, span.resource)


def _of_record(part: bytes, resource: Attributes, allowed: frozenset[str]) -> Signal:
    record = _record(part)
    time = record.time_unix_nano or record.observed_time_unix_nano
    ids = trace_id(record.trace_id.hex()), None, record.span_id.hex()
    return Signal(*ids, record.event_name, time, time, _attributes(record, part, allowed), resource)


def _attributes(holder: Any, encoded: bytes, allowed: frozenset[str]) -> Attributes:
    pairs = holder.attributes
    # Most spans have no attribute of Tygel's own, which their bytes show sooner than their keys do.
    if _OWN_BYTES in encoded:
        keys: Iterable[str] = [key for key in pairs if key in allowed or key.startswith(OWN_PREFIX)]
    else:
        keys = allowed.intersection(pairs)
    return {key: _short_value(raw) if len(raw := pairs[key]) <= _SHORT_VALUE_BYTES else _value(raw) for key in keys}


def _value(raw: bytes) -> object:
    if len(raw) > MAX_EVENT_BYTES:
        return {}
    value = AnyValue.FromString(raw)
    match value.WhichOneof("value"):
        case "string_value":
            return value.string_value or None
        case "int_value" | "double_value" | "bool_value" as name:
            return getattr(value, name)
        case "array_value":
            return [item.string_value for item in value.array_value.values[: MAX_LIST + 1]]
        case "kvlist_value" | "bytes_value":
            return {}
    return None


_short_value = lru_cache(20_000)(_value)

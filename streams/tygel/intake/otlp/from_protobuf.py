"""Decodes OTLP's protobuf one span or record at a time, so that a bad one fails alone and memory stays bounded."""

from collections.abc import Container, Iterator
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tygel.events.fields import MAX_LIST
from tygel.intake.otlp.signal import STATUS_ERROR, Attributes, BrokenExport, Decoded, Kind, Signal, Tally, is_wanted

MAX_SIGNAL_BYTES = 4 * 1024 * 1024


def _frame_type() -> Any:
    """Each level of an export, for traces and logs alike, has its parts in fields 1 and 2. This leaves them as bytes."""
    file = descriptor_pb2.FileDescriptorProto(name="frame.proto", syntax="proto3")
    frame = file.message_type.add(name="Frame")
    for number, name in enumerate(("first", "second"), 1):
        frame.field.add(name=name, number=number, type="TYPE_BYTES", label="LABEL_REPEATED")
    return message_factory.GetMessages([file], DescriptorPool())["Frame"]


_frame = _frame_type().FromString


def signals_in(body: bytes, kind: Kind | None, allowed: Container[str]) -> Iterator[Decoded]:
    """With no `kind`, each part shows by its shape whether it is a span."""
    tally = Tally()

    def counted(parts: Any) -> Any:
        tally.count(len(parts))
        return parts

    try:
        for of_resource in map(_frame, counted(_frame(body).first)):
            described = b"".join(counted(of_resource.first))
            if len(described) > MAX_SIGNAL_BYTES:
                raise BrokenExport(f"a resource is larger than the limit of {MAX_SIGNAL_BYTES:,} bytes")
            resource = _attributes(Resource.FromString(described), allowed)
            for of_scope in map(_frame, counted(of_resource.second)):
                for part in counted(of_scope.second):
                    yield _decoded(part, kind or _kind_of(part), resource, allowed, tally)
    except DecodeError:
        raise BrokenExport("the body is not an OTLP export in protobuf") from None


def _kind_of(part: bytes) -> Kind:
    try:
        span = Span.FromString(part[:MAX_SIGNAL_BYTES])
    except DecodeError:
        return "logs"
    # In a log record, the fields of these numbers have other wire types.
    return "traces" if span.trace_id or span.start_time_unix_nano else "logs"


def _decoded(part: bytes, kind: Kind, resource: Attributes, allowed: Container[str], tally: Tally) -> Decoded:
    if len(part) > MAX_SIGNAL_BYTES:
        return f"is larger than the limit of {MAX_SIGNAL_BYTES:,} bytes"
    try:
        if kind == "logs":
            return _of_record(LogRecord.FromString(part), resource, allowed)
        return _of_span(Span.FromString(part), resource, allowed, tally)
    except DecodeError:
        return "is not valid protobuf, or has text that is not UTF-8"


def _of_span(span: Span, resource: Attributes, allowed: Container[str], tally: Tally) -> Signal:
    trace, own = span.trace_id.hex(), span.span_id.hex()
    times = span.start_time_unix_nano, span.end_time_unix_nano
    signal = Signal(trace, own, span.parent_span_id.hex(), span.name, *times, _attributes(span, allowed), resource)
    if span.status.code == STATUS_ERROR:
        signal.failed, signal.status_message = True, span.status.message
    if events := span.events:
        tally.count(len(events))
        signal.events = [
            Signal(trace, None, own, e.name, e.time_unix_nano, e.time_unix_nano, _attributes(e, allowed), resource)
            for e in events
        ]
    return signal


def _of_record(record: LogRecord, resource: Attributes, allowed: Container[str]) -> Signal:
    time = record.time_unix_nano or record.observed_time_unix_nano
    ids = record.trace_id.hex(), None, record.span_id.hex()
    return Signal(*ids, record.event_name, time, time, _attributes(record, allowed), resource)


def _attributes(holder: Span | Span.Event | LogRecord | Resource, allowed: Container[str]) -> Attributes:
    return {key: _value(pair.value) for pair in holder.attributes if is_wanted(key := pair.key, allowed)}


def _value(value: AnyValue) -> object:
    if text := value.string_value:
        return text
    match value.WhichOneof("value"):
        case "int_value" | "double_value" | "bool_value" as name:
            return getattr(value, name)
        case "array_value":
            return [item.string_value for item in value.array_value.values[: MAX_LIST + 1]]
        case "kvlist_value" | "bytes_value":
            return {}
    return None

"""CloudEvents 1.0. The data is the event; the envelope supplies the `type`, `time` and ids that it leaves out."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_json

from tygel.errors import TygelError
from tygel.events.types import EVENT_TYPES
from tygel.intake.framing import object_in

# Every structured CloudEvent holds these bytes.
MARK = b'"specversion"'
_TRACE_PARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-.*")


class BadCloudEvent(TygelError):
    """An envelope with no event in it."""


def attributes_in(headers: Iterable[tuple[str, str]], prefix: str) -> dict[str, str]:
    """The envelope of binary mode. It is empty if the message is in no such mode."""
    attributes = {name[len(prefix) :].lower(): value for name, value in headers if name.lower().startswith(prefix)}
    return attributes if "specversion" in attributes else {}


def unwrapped(text: bytes, binary: Mapping[str, str] | None = None) -> bytes | None:
    """The event in a structured CloudEvent, or in the data of a binary one. None if the text is neither."""
    if not (binary or MARK in text) or (sent := object_in(text)) is None:
        return None
    # A structured one may repeat its envelope in headers.
    if "specversion" in sent and ("data" in sent or "data_base64" in sent):
        return _event(sent, _data(sent))
    return _event(binary, sent) if binary else None


def _data(envelope: Mapping[str, Any]) -> object:
    data = envelope.get("data")
    try:
        if isinstance(encoded := envelope.get("data_base64"), str):
            return object_in(base64.b64decode(encoded))
    except ValueError:
        raise BadCloudEvent("data_base64: should be base64") from None
    # Some SDKs put the JSON in a string.
    return object_in(data.encode()) if isinstance(data, str) else data


def _event(envelope: Mapping[str, Any], data: object) -> bytes:
    if not str(envelope["specversion"]).startswith("1."):
        raise BadCloudEvent("specversion: should be 1.0")
    if not isinstance(data, dict):
        raise BadCloudEvent("data: should be a JSON object with the event's fields")
    trace = "traceparent" in envelope and _TRACE_PARENT.fullmatch(str(envelope["traceparent"]))
    for name, value in (
        ("type", _type_in(envelope.get("type"))),
        ("time", envelope.get("time")),
        ("id", envelope.get("id")),
        ("trace_id", trace[1] if trace else None),
    ):
        if data.get(name) is None:
            data[name] = value
    return to_json(data)


def _type_in(declared: object) -> object:
    """`com.example.agent-run.v1` is an `agent_run`."""
    for name in str(declared).replace("-", "_").split(".")[::-1]:
        if name in EVENT_TYPES:
            return name
    return declared

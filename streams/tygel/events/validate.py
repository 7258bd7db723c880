"""The one validator. Kafka, HTTP and files all hand it JSON texts and get a `Batch` back."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from tygel.events.columns import combined, table_of
from tygel.events.schema import fields_of
from tygel.events.types import EVENT_TYPES, Event

MAX_EVENT_BYTES = 64 * 1024
MAX_NESTING = 200  # set by pydantic's JSON parser
MAX_CAUSES = 3

_parse = TypeAdapter[Any](Event).validator.validate_json
# A field's name is the sender's text too, so only what looks like a name is repeated.
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,39}")

Screen = Callable[[dict[str, Any]], str | None]
"""Looks at a valid event, and may fill in fields. Returns a reason to reject it, or None."""


@dataclass(frozen=True, slots=True)
class Rejection:
    index: int
    reason: str


@dataclass(frozen=True)
class Batch:
    """What validation left. `events` holds known fields only, grouped by type."""

    events: pa.Table
    rejected: list[Rejection] = field(default_factory=list)
    unknown_fields: Counter[str] = field(default_factory=Counter)

    @property
    def accepted(self) -> int:
        return int(self.events.num_rows)


def validate(texts: Sequence[bytes], screen: Screen | None = None) -> Batch:
    """Never raises on bad input: each bad event is rejected alone, by its index in `texts`."""
    by_type: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    rejected: list[Rejection] = []
    for index, text in enumerate(texts):
        if len(text) > MAX_EVENT_BYTES:
            rejected.append(Rejection(index, _too_large(text)))
            continue
        try:
            event = _parse(text)
        except ValidationError as error:
            rejected.append(Rejection(index, _reason(error)))
            continue
        if screen and (reason := screen(event)):
            rejected.append(Rejection(index, reason))
        else:
            by_type[event["type"]].append(event)

    tables = []
    unknown_fields: Counter[str] = Counter()
    for event_type, events in by_type.items():
        sent: set[str] = set().union(*events)
        tables.append(table_of(event_type, events, sent))
        if unknown := sent - fields_of(event_type).keys():
            for name, times in Counter(name for event in events for name in event.keys() & unknown).items():
                unknown_fields[name if _PLAIN_NAME.fullmatch(name) else "(not a plain name)"] += times
    return Batch(combined(tables), rejected, unknown_fields)


def fault_in(text: bytes) -> str | None:
    """Why `validate` would reject this, without the cost of building a table."""
    if len(text) > MAX_EVENT_BYTES:
        return _too_large(text)
    try:
        _parse(text)
    except ValidationError as error:
        return _reason(error)
    return None


def _too_large(text: bytes) -> str:
    return f"the event is {len(text):,} bytes; the limit is {MAX_EVENT_BYTES:,}"


def _reason(error: ValidationError) -> str:
    causes = error.errors(include_url=False, include_context=False)
    return "; ".join(_cause(details) for details in causes[:MAX_CAUSES])


def _cause(details: ErrorDetails) -> str:
    """Says what is wrong without quoting the value."""
    name = ".".join(str(part) for part in details["loc"][1:])
    match details["type"]:
        case "json_invalid" if "recursion limit" in details["msg"]:
            return f"the JSON is nested more than {MAX_NESTING} levels deep"
        case "json_invalid":
            return "invalid JSON: " + details["msg"].removeprefix("Invalid JSON: ").replace("line 1 column", "column")
        case "union_tag_not_found":
            return "type: is required"
        case "union_tag_invalid":
            return f"type: should be one of {', '.join(EVENT_TYPES)}"
        case "value_error":
            return details["msg"].removeprefix("Value error, ")
        case _ if not name:
            return "an event should be a JSON object"
        case kind if kind == "missing" or details["input"] is None:
            return f"{name}: is required"
        case "string_pattern_mismatch":
            return f"{name}: should be an RFC 3339 time with an offset, from 1970 on, such as 2027-01-02T10:00:00Z"
        case _:
            return f"{name}: {details['msg'].removeprefix('Input ').removeprefix('String ')}"

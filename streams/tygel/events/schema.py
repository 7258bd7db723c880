"""The event types as JSON Schemas, and what those say about each field."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from tygel.events.types import EVENT_TYPES

FieldKind = Literal["text", "number", "flag", "time", "list"]
_KINDS: dict[str, FieldKind] = {"string": "text", "number": "number", "boolean": "flag", "array": "list"}


@dataclass(frozen=True)
class FieldSpec:
    kind: FieldKind
    choices: tuple[str, ...]


@cache
def json_schema(event_type: str) -> dict[str, Any]:
    schema = TypeAdapter(EVENT_TYPES[event_type]).json_schema()
    if event_type == "incident":
        named = {"type": "string", "minLength": 1}
        schema["anyOf"] = [{"required": [key], "properties": {key: named}} for key in ("run_id", "agent")]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


@cache
def fields_of(event_type: str) -> dict[str, FieldSpec]:
    return {name: _spec(schema) for name, schema in json_schema(event_type)["properties"].items()}


@cache
def field_kinds() -> dict[str, FieldKind]:
    """Every field of any type. A name means the same kind of value in each type that has it."""
    return {name: spec.kind for event_type in EVENT_TYPES for name, spec in fields_of(event_type).items()}


def _spec(schema: dict[str, Any]) -> FieldSpec:
    while "anyOf" in schema:
        schema = schema["anyOf"][0]
    kind = "time" if schema.get("format") == "date-time" else _KINDS[schema["type"]]
    return FieldSpec(kind, (schema["const"],) if "const" in schema else tuple(schema.get("enum", ())))

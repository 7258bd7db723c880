"""`POST /v1/events`."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel

from tygel.events.schema import json_schema
from tygel.events.types import EVENT_TYPES
from tygel.events.validate import Batch, Rejection
from tygel.intake import cloudevents
from tygel.intake.framing import split_json, split_lines
from tygel.intake.receive import receive
from tygel.intake.reread import validate_or_reread
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor
from tygel.web.uploads import REFUSALS, decoded, media_type

_SPLITTERS = {
    "application/json": split_json,
    "application/x-ndjson": split_lines,
    "application/jsonl": split_lines,
    "application/cloudevents+json": split_json,
    "application/cloudevents-batch+json": split_json,
}

router = APIRouter(tags=["events"])


class Receipt(BaseModel):
    accepted: int
    rejected: list[Rejection]
    unknown_fields: dict[str, int] | None = None


def _request_body() -> dict[str, Any]:
    event = {"oneOf": [{k: v for k, v in json_schema(name).items() if k != "$schema"} for name in EVENT_TYPES]}
    lines = {"type": "string", "description": "One event on each line."}
    envelope = {
        "type": "object",
        "required": ["specversion"],
        "properties": {
            "specversion": {"const": "1.0"},
            "data": {
                "type": "object",
                "description": "An event. It may leave `type`, `time` and `id` to the envelope.",
            },
        },
    }
    schemas = ({"anyOf": [event, {"type": "array", "items": event}]}, lines, lines, envelope)
    schemas_by_type = zip(_SPLITTERS, (*schemas, {"type": "array", "items": envelope}), strict=True)
    return {"required": True, "content": {name: {"schema": schema} for name, schema in schemas_by_type}}


@router.post(
    "/v1/events", response_model_exclude_none=True, responses=REFUSALS, openapi_extra={"requestBody": _request_body()}
)
async def post_events(request: Request, services: Monitor, caller: Annotated[Caller, needs("ingest")]) -> Receipt:
    """Takes one event, an array, JSON Lines or CloudEvents, and answers once the good ones are durable.

    A bad event is rejected alone, by its index, and the answer is still 200.
    """
    split = _SPLITTERS.get(media_type(request))
    binary = cloudevents.attributes_in(((name, unquote(text)) for name, text in request.headers.items()), "ce-")
    if binary and not media_type(request):
        split = split_json
    if split is None:
        raise HTTPException(415, f"Content-Type should be one of {', '.join(_SPLITTERS)}")

    def decode(body: bytes) -> Batch:
        texts = split(body)

        def reread(index: int) -> list[bytes] | None:
            event = cloudevents.unwrapped(texts[index], binary)
            return [event] if event else None

        return caller.screened(lambda screen: validate_or_reread(texts, reread, screen), services.database)

    batch = await decoded(request, decode)
    await receive(batch, services.writer, "http")
    return Receipt(accepted=batch.accepted, rejected=batch.rejected, unknown_fields=batch.unknown_fields or None)

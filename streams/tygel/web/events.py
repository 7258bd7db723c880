"""`POST /v1/events`."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel

from tygel.events.schema import json_schema
from tygel.events.types import EVENT_TYPES
from tygel.events.validate import Batch, Rejection
from tygel.intake import cloudevents
from tygel.intake.framing import MAX_BODY_BYTES, MAX_BODY_EVENTS, BrokenArray, TooManyEvents, split_json, split_lines
from tygel.intake.receive import receive
from tygel.intake.reread import validate_or_reread
from tygel.web.access import Caller, needs
from tygel.web.uploads import decoded, media_type
from tygel.web.services import Monitor

_SPLITTERS = {
    "application/json": split_json,
    "application/x-ndjson": split_lines,
    "application/jsonl": split_lines,
    "application/cloudevents+json": split_json,
    "application/cloudevents-batch+json": split_json,
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is broken, so its parts cannot be told apart. Nothing was stored."},
    408: {"description": "The body took too long to arrive."},
    413: {"description": f"Over {MAX_BODY_BYTES:,} bytes after decompression, or over {MAX_BODY_EVENTS:,} events."},
    415: {"description": "Another Content-Type than those listed, or another Content-Encoding than gzip."},
    503: {"description": "Not stored for certain. Send it again after `Retry-After`; repeats change no count."},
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

        return validate_or_reread(texts, reread, caller.screen())

    try:
        batch = await decoded(request, decode)
    except (BrokenArray, TooManyEvents) as error:
        raise HTTPException(400 if isinstance(error, BrokenArray) else 413, str(error)) from None
    await receive(batch, services.writer, "http")
    return Receipt(accepted=batch.accepted, rejected=batch.rejected, unknown_fields=batch.unknown_fields or None)

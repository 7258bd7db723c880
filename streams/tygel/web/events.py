"""`POST /v1/events`."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from tygel.events.validate import Batch, Rejection, validate
from tygel.intake.framing import BrokenArray, split_json, split_lines
from tygel.intake.receive import receive
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor

MAX_REQUEST_BYTES = 16 * 1024 * 1024
MAX_REQUEST_EVENTS = 100_000
_SPLITTERS = {"application/json": split_json, "application/x-ndjson": split_lines, "application/jsonl": split_lines}

router = APIRouter(tags=["events"])


class Receipt(BaseModel):
    accepted: int
    rejected: list[Rejection]
    unknown_fields: dict[str, int] | None = None


@router.post("/v1/events", response_model_exclude_none=True)
async def post_events(request: Request, services: Monitor, caller: Annotated[Caller, needs("ingest")]) -> Receipt:
    """Takes one event, an array or JSON Lines, and answers once the good ones are durable."""
    split = _SPLITTERS.get(request.headers.get("content-type", "").partition(";")[0].strip().lower())
    if split is None:
        raise HTTPException(415, f"Content-Type should be one of {', '.join(_SPLITTERS)}")
    body = await read_body(request)

    def check() -> Batch:
        texts = split(body)
        if len(texts) > MAX_REQUEST_EVENTS:
            raise HTTPException(413, f"the request has {len(texts):,} events; the limit is {MAX_REQUEST_EVENTS:,}")
        return validate(texts)

    try:
        batch = await run_in_threadpool(check)
    except BrokenArray as error:
        raise HTTPException(400, str(error)) from None
    await receive(batch, services.writer, "http")
    return Receipt(accepted=batch.accepted, rejected=batch.rejected, unknown_fields=batch.unknown_fields or None)


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
    return bytes(body)

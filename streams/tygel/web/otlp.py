"""OTLP over HTTP."""

import hashlib
import logging
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tygel.events.spans import URGENT_ROW
from tygel.events.validate import Batch, Screen
from tygel.intake.otlp.export import Sender, read_export
from tygel.intake.otlp.signal import Kind
from tygel.intake.receive import receive
from tygel.store.database import StoreError
from tygel.store.writer import WriterFull
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor, Services
from tygel.web.uploads import REFUSALS, await_others, decoded, media_type

log = logging.getLogger(__name__)

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MOST_CAUSES = 3
_CONTENT = {PROTOBUF: {"schema": {"type": "string", "format": "binary"}}, JSON: {"schema": {"type": "object"}}}
_DESCRIBED: dict[str, Any] = {
    "response_class": Response,
    "responses": {
        **REFUSALS,
        200: {"description": "Durable, but for what `partial_success` counts.", "content": _CONTENT},
    },
    "openapi_extra": {"requestBody": {"required": True, "content": _CONTENT}},
}


class _AnswersWithStatus(APIRoute):
    """OTLP wants a refusal as a `Status`, in the request's own encoding. In JSON it keeps `detail` as well."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as error:
                refusal = error
            except (StoreError, WriterFull) as error:
                log.warning("%s answered 503: %s", request.url.path, error)
                refusal = HTTPException(503, "the export could not be stored; try again", {"Retry-After": "1"})
            if media_type(request) == PROTOBUF:
                status = Status(message=refusal.detail).SerializeToString()
                return Response(status, refusal.status_code, refusal.headers, PROTOBUF)
            body = {"message": refusal.detail, "detail": refusal.detail}
            return JSONResponse(body, refusal.status_code, refusal.headers)

        return answer


router = APIRouter(tags=["events"], route_class=_AnswersWithStatus)


@router.post("/v1/traces", **_DESCRIBED)
async def post_traces(request: Request, services: Monitor, caller: Annotated[Caller, needs("ingest")]) -> Response:
    """Takes an OTLP export of spans. An `invoke_agent` span is a run."""
    batch = await _take(request, services, caller, "traces")
    partial: Any = _partial_success(batch, "rejected_spans", "span")
    return _answer(request, ExportTraceServiceResponse(partial_success=partial))


@router.post("/v1/logs", **_DESCRIBED)
async def post_logs(request: Request, services: Monitor, caller: Annotated[Caller, needs("ingest")]) -> Response:
    """Takes an OTLP export of log records. Only evaluation results and `tygel.*` attributes are kept."""
    batch = await _take(request, services, caller, "logs")
    partial: Any = _partial_success(batch, "rejected_log_records", "record")
    return _answer(request, ExportLogsServiceResponse(partial_success=partial))


async def _take(request: Request, services: Services, caller: Caller, kind: Kind) -> Batch:
    if media_type(request) not in _CONTENT:
        raise HTTPException(415, f"Content-Type should be {PROTOBUF} or {JSON}")
    as_json, policy = media_type(request) == JSON, services.policy

    def decode(body: bytes) -> Batch:
        return caller.screened(
            lambda screen: read_export(body, kind, as_json, policy, _sender(caller, screen)), services.database
        )

    batch = await decoded(request, decode)
    if URGENT_ROW not in batch.events["kind"].to_pylist():
        await await_others(request)
    await receive(batch, services.writer, "otlp")
    return batch


def _sender(caller: Caller, screen: Screen | None) -> Sender | None:
    return Sender(screen, hashlib.sha256(caller.sql().encode()).hexdigest()[:16]) if screen else None


def _partial_success(batch: Batch, count: str, noun: str) -> dict[str, object] | None:
    causes = [f"{noun} {rejection.index}: {rejection.reason}" for rejection in batch.rejected[:MOST_CAUSES]]
    if batch.unknown_fields:
        causes.append(f"no such field: {', '.join(list(batch.unknown_fields)[:MOST_CAUSES])}")
    return {count: len(batch.rejected), "error_message": "; ".join(causes)} if causes else None


def _answer(request: Request, message: Message) -> Response:
    if media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), media_type=PROTOBUF)
    return Response(MessageToJson(message, indent=None), media_type=JSON)

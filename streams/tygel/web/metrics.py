"""`GET /metrics`."""

from typing import Annotated

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tygel import telemetry
from tygel.web.access import Caller, needs

router = APIRouter(tags=["metrics"])


@router.get("/metrics")
def metrics(caller: Annotated[Caller, needs("read")]) -> Response:
    return Response(generate_latest(telemetry.WORKER), media_type=CONTENT_TYPE_LATEST)
